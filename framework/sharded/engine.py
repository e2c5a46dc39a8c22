"""Consensus ADMM over the edges that join the parts of a graph."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any
from warnings import warn

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..problem import BlockProblem, Problem
from ..prox.group_norm import GroupNorm
from ..solvers.admm import ADMM
from ..solvers.needs import require_terms
from ..solvers.result import ConvergenceWarning, Result, Status
from ..solvers.state import Engine, State
from ..term import Term
from . import worker
from .consensus import Round, rounds
from .partition import Partition, on_rows
from .pool import Pool


@dataclass(frozen=True)
class Sharded:
    """Spread a problem on a graph over the workers of a Dask cluster.

    Each worker keeps one part of the graph, and consensus ADMM joins them. Only the rows at the
    ends of cut edges travel, and an iteration of `solve` is one such round. The problem must be
    convex, with one norm on `Differences` and otherwise only terms on single rows.

    Parameters
    ----------
    client : dask.distributed.Client
    n_parts : int, optional
        By default, one for each worker.
    solver : engine, default ADMM()
        Runs a few warm-started iterations on each part in each round.

    Examples
    --------
    >>> from dask.distributed import Client
    >>> from proxfuse import L1, Differences, LeastSquares, Term, chain_graph, solve
    >>> fused = Term(L1(2.0), Differences(chain_graph(4)))
    >>> problem = Problem(4, LeastSquares(None, [0.0, 0.2, 5.0, 5.2]), [fused])
    >>> local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    >>> with Client(processes=False, **local) as client:
    ...     solve(problem, Sharded(client, n_parts=2)).x.round(1)
    array([0.6, 0.6, 4.6, 4.6])
    """

    client: Any
    n_parts: int | None = None
    solver: Engine = field(default_factory=ADMM)

    def states(self, problem: Problem | BlockProblem, start: State) -> Iterator[State]:
        """Yield the state after each round. Its arrays are gathered only if they are read."""
        problem = require_terms(problem, self)
        partition = Partition.of(problem, self.n_parts or max(len(self.client.nthreads()), 1))
        fusion, cut = problem.terms[partition.fusion], partition.cut
        parts = map(partition.part, range(partition.labels.max() + 1))
        pool = Pool(self.client, parts, partition.positions[partition.edges[cut]])
        on_cut = Term(on_rows(fusion.function, cut, len(partition.edges)), weight=fusion.weight)
        return (
            _Gathered(partition, pool, one) for one in rounds(pool, on_cut, self.solver, start.tol)
        )

    def solve_parts(
        self,
        parts: Iterable[Any],
        edges: ArrayLike,
        norm: GroupNorm,
        *,
        tol: float = 1e-5,
        max_iter: int = 10_000,
    ) -> Result:
        """Solve a problem that is declared part by part, so that the client never holds it whole.

        Parameters
        ----------
        parts : iterable of Problem, or of Dask futures or delayed objects that make them
            The rows of their unknowns, one part after another, are the nodes.
        edges : array_like of int, shape (n_cut, 2)
            The pairs of nodes in different parts that are joined.
        norm : GroupNorm
            On the differences along those edges, such as ``GroupL2(weights)``.
        tol, max_iter
            As for `solve`.

        Returns
        -------
        Result
            Its ``x`` is a Dask array, and its one split and dual are those of the cut edges.
        """
        import dask.array as da

        if not isinstance(norm, GroupNorm):
            raise TypeError(f"norm must be a norm such as GroupL2(weights), not {norm!r}.")
        pool = Pool(self.client, parts, edges)
        on_cut = Term(norm.for_shape((len(pool.part_of), pool.width)))
        for n_iter, last in enumerate(rounds(pool, on_cut, self.solver, tol, max_iter), 1):  # noqa: B007
            if last.gap is not None and last.gap.error <= tol:
                break
        assert last.gap is not None
        status = Status.CONVERGED if last.gap.error <= tol else Status.MAX_ITER
        if status is Status.MAX_ITER:
            message = f"The solve did not converge in {n_iter} rounds. Raise max_iter or tol."
            warn(message, ConvergenceWarning, stacklevel=2)
        solutions = pool.each(worker.solution, last.states)
        chunks = [
            da.from_delayed(
                self.client.submit(attrgetter("x"), one), (np.prod(shape),), float
            ).reshape(shape)
            for one, shape in zip(solutions, pool.shapes, strict=True)
        ]
        return Result(
            da.concatenate(chunks),
            last.gap.objective,
            status,
            n_iter,
            last.gap.error,
            np.nan,
            np.nan,
            (last.split.ravel(),),
            (last.dual.ravel(),),
            history={},
            proved=last.gap.proved,
        )


class _Gathered(State):
    """A round as a state of the whole problem. Its arrays are fetched only if they are read."""

    _partition: Partition
    _pool: Pool
    _round: Round

    def __init__(self, partition: Partition, pool: Pool, one: Round) -> None:
        vars(self).update(
            _partition=partition, _pool=pool, _round=one, gap=one.gap, due=one.is_done
        )

    @cached_property
    def _parts(self) -> list[State]:
        return list(self._pool.client.gather(self._pool.each(worker.solution, self._round.states)))

    def _by_term(self, name: str, on_cut: Array) -> list[Array]:
        partition, arrays = self._partition, []
        for number, term in enumerate(partition.problem.terms):
            whole = np.empty(term.operator.shape[0]).reshape(partition.n_rows(term), -1)
            for part, state in enumerate(self._parts):
                whole[partition.rows(term, part)] = getattr(state, name)[number].reshape(
                    -1, whole.shape[1]
                )
            if number == partition.fusion:
                whole[partition.cut] = on_cut
            arrays.append(whole.ravel())
        return arrays

    @cached_property
    def x(self) -> Array:
        rows = np.concatenate([state.x for state in self._parts]).reshape(-1, self._pool.width)
        return np.asarray(rows[self._partition.positions].ravel())

    splits = cached_property(lambda self: self._by_term("splits", self._round.split))
    duals = cached_property(lambda self: self._by_term("duals", self._round.dual))
