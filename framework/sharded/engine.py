"""The engine that spreads a graph problem over a Dask cluster."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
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
from .consensus import Round, Start, rounds
from .partition import Partition, on_rows
from .pool import Pool

# A run this long is gathered and tested whole, which shows if it is infeasible or has diverged.
_ROUNDS_TO_GATHER = 300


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
        numbers = range(partition.labels.max() + 1)
        ends = partition.positions[partition.edges[cut]]
        pool = Pool(self.client, map(partition.part, numbers), ends)
        on_cut = Term(on_rows(fusion.function, cut, len(partition.edges)), weight=fusion.weight)
        warm = None
        if start.x.any():
            dual = start.duals[partition.fusion].reshape(-1, pool.width)[cut]
            warm = Start([partition.state(start, part) for part in numbers], dual)
        return (
            _Gathered(partition, pool, one, start.tol)
            for one in rounds(pool, on_cut, self.solver, start.tol, warm)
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
        for last in rounds(pool, on_cut, self.solver, tol, last=max_iter):
            if (gap := last.gap) is not None and (gap.error <= tol or last.number >= max_iter):
                break
        assert gap is not None
        status = Status.CONVERGED if gap.error <= tol else Status.MAX_ITER
        if status is Status.MAX_ITER:
            message = f"The solve did not converge in {last.number} rounds. Raise max_iter or tol."
            warn(message, ConvergenceWarning, stacklevel=2)
        solutions = pool.each(worker.solution, last.states)
        chunks = [
            da.from_delayed(self.client.submit(worker.shaped, one, shape), shape, float)
            for one, shape in zip(solutions, pool.shapes, strict=True)
        ]
        return Result(
            x=da.concatenate(chunks),
            objective=gap.objective,
            status=status,
            n_iter=last.number,
            error=gap.error,
            primal_residual=np.nan,
            dual_residual=np.nan,
            splits=(last.split.ravel(),),
            duals=(last.dual.ravel(),),
            history={},
            proved=gap.proved,
        )


class _Gathered(State):
    """A round as a state of the whole problem. Its arrays are fetched only if they are read."""

    _partition: Partition
    _pool: Pool
    _round: Round

    def __init__(self, partition: Partition, pool: Pool, one: Round, tol: float) -> None:
        is_done = one.gap is not None and one.gap.error <= tol
        due = is_done or one.number % _ROUNDS_TO_GATHER == 0
        vars(self).update(_partition=partition, _pool=pool, _round=one, gap=one.gap, due=due)

    @cached_property
    def _parts(self) -> list[State]:
        return list(self._pool.client.gather(self._pool.each(worker.solution, self._round.states)))

    def _by_term(self, name: str, on_cut: Array) -> list[Array]:
        partition, arrays = self._partition, []
        for number, term in enumerate(partition.problem.terms):
            whole = np.empty(term.operator.shape[0]).reshape(partition.n_rows(term), -1)
            for part, state in enumerate(self._parts):
                rows = getattr(state, name)[number].reshape(-1, whole.shape[1])
                whole[partition.rows(term, part)] = rows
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
