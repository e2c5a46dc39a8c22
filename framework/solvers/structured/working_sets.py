"""Working sets: solve on the entries that may be nonzero, then check on the whole problem."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from ...arrays import Array, Indices
from ...losses.base import Loss
from ...operators.matrix import Dense, Sparse
from ...problem import Problem
from ...term import Term
from ..curvature import is_known
from ..state import Engine, EngineMismatchError, State
from ..stopping.optimality import OptimalityTest
from .coordinate_descent import SWEEPS, descend
from .sparsity import Groups

# A round adds at most twice the support, or this share of all groups, which costs about one pass.
_GROWTH, _FIRST_SHARE = 2, 0.02
# It may always add this many. A solve by the fallback costs about the same up to the second number.
_FEWEST, _FEWEST_IN_FALLBACK = 10, 200
# A group whose gradient is this near its weight joins the set, since it may yet cross it.
_NEAR = 0.85
# While a gradient is further beyond its weight, a rough solve is enough to choose the next set.
_ROUGH = 0.1
# Coordinate descent has stalled after this many sweeps more than a factorisation would cost.
_PATIENCE = 150
_ROUNDING = 1e-16


@dataclass(frozen=True)
class WorkingSets:
    """For a smooth loss f(Ax) and one sum of norms on x itself, where few groups are nonzero.

    It repeats::

        S ← the support of x, the free entries, and the groups whose gradient is largest
        x ← the solution with zeros outside S

    Each round makes one pass over A. The problem on S is solved by coordinate descent, or by
    ``fallback`` if that stalls or the norm is neither ℓ1 nor ℓ2.
    """

    fallback: Engine

    @staticmethod
    def takes(problem: Problem) -> bool:
        """Whether the loss is convex, with known curvature and matrices, and the term a norm."""
        return _groups(problem) is not None

    def states(self, problem: Problem, start: State) -> Iterator[State]:
        """Yield the state after each step on S. Tests are due at the end of a round."""
        groups = _groups(problem)
        if groups is None:
            raise EngineMismatchError("WorkingSets needs a smooth loss f(Ax) and one norm on x.")
        (term,), memory, x = problem.terms, start.memory, start.x
        if not (isinstance(memory, SharedColumns) and memory.loss is problem.loss):
            memory = SharedColumns(problem.loss, descends=groups.are_euclidean)
        ratios, dual = groups.against(memory.gradient_at(x))
        support, tol, share = groups.nonzero(x), start.tol / 2, 1.0
        while True:
            if not memory.descends and len(ratios) <= _FEWEST_IN_FALLBACK:
                yield from self.fallback.states(problem, _at(term, x, dual, tol=start.tol))
                return
            chosen = _chosen(support, ratios, _FEWEST if memory.descends else _FEWEST_IN_FALLBACK)
            entries, kept = groups.restricted(chosen, memory.width)
            loss, point = memory.restricted(entries), x[entries]
            is_final = _NEAR * ratios.max(where=ratios < np.inf, initial=0) < 1
            if len(entries):
                reduced = problem.with_parts(loss, [kept.term()], len(entries))
                goal = share * (tol if is_final else _ROUGH)
                for point in self._solve(reduced, kept, x[entries], memory, goal, tol):
                    x = np.zeros(problem.size)
                    x[entries] = point
                    yield _at(term, x, dual, memory=memory, due=False if memory.descends else None)

            images = [restricted.operator.times(point) for restricted in loss]
            gradient = memory.gradient_at(x, images)
            ratios, dual = groups.against(gradient)
            due = (is_final or not memory.descends) and (ratios[~chosen] <= 1 + tol).all()
            yield _at(term, x, dual, memory=memory, due=bool(due), loss_parts=(images, gradient))
            # If the support has stopped growing, what remains is the error of the solves on S.
            earlier, support = support, groups.nonzero(x)
            share /= 10 if support.sum() <= earlier.sum() and not due else 1
            tol /= 10 if due else 1

    def _solve(
        self,
        reduced: Problem,
        groups: Groups,
        x: Array,
        memory: "SharedColumns",
        goal: float,
        tol: float,
    ) -> Iterator[Array]:
        """Yield iterates on S: by descent to a gap of about ``goal``, or else to one of ``tol``."""
        if memory.descends and groups.are_euclidean:
            entries = sum(term.operator.n_entries for term in reduced.loss.terms)
            sweeps = _PATIENCE + len(x) ** 3 // max(entries, 1)
            steps = islice(descend(reduced, groups, x), sweeps // SWEEPS)
            for x, gap in steps:
                yield x
                if gap + _ROUNDING <= goal:
                    return
        memory.descends = False
        start = _at(reduced.terms[0], x, groups.against(reduced.loss.grad(x))[1], tol=tol)
        test, due = OptimalityTest(reduced, start), 4.0
        for count, state in enumerate(self.fallback.states(reduced, start), 1):
            if state.due or (state.due is None and count >= due):
                verdict, due = test(count, state), 1.25 * count
                yield verdict.x
                if not verdict.error > tol:
                    return


def _at(term: Term, x: Array, dual: Array, **fields: Any) -> State:
    return State(x, [term.operator.times(x)], [term.operator.times(dual)], **fields)


def _groups(problem: Problem) -> Groups | None:
    operators = [term.operator for term in problem.loss.terms]
    if len(problem.terms) != 1 or not operators or not problem.convex:
        return None
    has_columns = all(isinstance(op, Dense | Sparse) or op.block_size < np.inf for op in operators)
    return Groups.of(problem.terms[0]) if has_columns and is_known(problem.loss) else None


def _chosen(nonzero: Array, ratios: Array, fewest: int) -> Array:
    """Add the free groups and the most promising ones to the support."""
    chosen = nonzero | np.isinf(ratios)
    near = np.flatnonzero((ratios > _NEAR) & ~chosen)
    room = max(_GROWTH * int(chosen.sum()), int(_FIRST_SHARE * len(ratios)), fewest)
    chosen[near[np.argpartition(-ratios[near], min(room, len(near)) - 1)[:room]]] = True
    return chosen


class SharedColumns:
    """What the solves of one loss share: its columns, and its gradient at the last point."""

    def __init__(self, loss: Loss, descends: bool) -> None:
        self.descends = descends  # Until coordinate descent has stalled on this loss.
        # One dense matrix stays so, and all the others are spelled out as sparse ones.
        self.loss, self.terms = loss, list(loss.terms)
        self.dense = next((t.operator for t in self.terms if isinstance(t.operator, Dense)), None)
        self.width = self.dense.width if self.dense else 1
        self.transposes = [None if t.operator is self.dense else _transpose(t) for t in self.terms]
        self.last: tuple[Array, Array] = np.empty(0), np.empty(0)
        self.gathered: tuple[Indices, Array] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # A pickled result does not carry the data.

    def gradient_at(self, x: Array, images: list[Array] | None = None) -> Array:
        """Return the gradient, by one pass over the operators unless x has not moved."""
        point, gradient = self.last
        if not np.array_equal(point, x):
            gradient = np.zeros(len(x))
            for number, term in enumerate(self.terms):
                image = images[number] if images else term.operator.times(x)
                gradient += term.operator.transpose_times(term.weight * term.function.grad(image))
            self.last = x, gradient
        return gradient

    def restricted(self, entries: Indices) -> list[Term]:
        """Return the terms of the loss on these entries of x."""
        return [
            replace(
                term, operator=self._gather(entries) if rows is None else Sparse(rows[entries].T)
            )
            for term, rows in zip(self.terms, self.transposes, strict=True)
        ]

    def _gather(self, entries: Indices) -> Dense:
        """Copy the columns next to each other. Those of the last set need not be gathered again."""
        assert self.dense is not None
        matrix, wanted = self.dense.matrix, entries[:: self.width] // self.width
        if self.gathered is None or matrix.flags.f_contiguous:
            rows = np.ascontiguousarray(matrix.T[wanted])
        else:
            known, rows = self.gathered
            places = np.searchsorted(known, wanted).clip(max=len(known) - 1)
            rows, new = rows[places], known[places] != wanted
            rows[new] = matrix.T[wanted[new]]
        self.gathered = (wanted, rows) if len(wanted) else None
        return Dense(rows.T, self.width, self.dense.dimsd)


def _transpose(term: Term) -> Any:
    operator = term.operator
    is_plain = isinstance(operator, Sparse) and operator.width == 1
    return operator.transpose if is_plain else operator.tosparse().T.tocsr()
