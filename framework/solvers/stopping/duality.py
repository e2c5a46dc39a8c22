"""Lower bounds on the optimum, from an iterate's duals.

If Σ Kᵢᵀyᵢ = 0 over the loss and the terms, the optimum is at least −Σ gᵢ*(yᵢ), where g* is the
convex conjugate. An iterate's duals meet that equation only nearly, so they are repaired first,
and then scaled into the domains of the g*. The repair is a Newton step, so units, offsets and
conditioning do not affect the bound.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from ...arrays import Array, inner, norm, per_entry, ratio
from ...linalg.systems import Inverse, Systems
from ...problem import Problem
from ..curvature import Weighted, by_rows, energy, hessian, is_known, is_quadratic, weigh
from ..splitting import entries_of, kept_equations
from .repair import Metric, Repair, repairs
from .tangents import Iterate, Tangent

# A repair is complete once the energy of its residual is this share of the objective.
_COMPLETE = 1e-17
_LEAST_STEPS = 30
# The loss takes up the residual on at most this many unpenalised entries, a product for each.
_MAX_FREE = 64
# The loss's Hessian is factorised by itself if that takes at most this many multiply-adds.
_MAX_HESSIAN_COST = 1e8
# In the test's own metric, a dual at a kink is this much freer to move than the others.
_FREEDOM = 1e6


@dataclass(frozen=True)
class Bound:
    """A value below the optimum: for certain, or by an estimate."""

    value: float
    is_proved: bool = True


class DualBounds:
    """Finds lower bounds for the iterates of one solve."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.equations = problem, kept_equations(problem)[1]
        self.systems = Systems(problem.size, self.equations)
        self.loss_is_known = is_known(problem.loss)
        self.inverse: Inverse | None = None

    def cheap(self, at: Iterate) -> Iterator[Bound]:
        """Yield the proofs that need no system in all the terms."""
        if self.loss_is_known:
            yield from self._by_loss(at)
            yield from self._by_function_of_x(at)

    def _by_loss(self, at: Iterate) -> Iterator[Bound]:
        """Let the loss take up all of r, which it can if its Hessian is not singular."""
        operators = [tangent.term.operator for tangent in at.losses]
        if sum(op.shape[0] for op in operators) < len(at.x):
            return
        if sum(op.shape[0] * op.block_size**2 for op in operators) > _MAX_HESSIAN_COST:
            return
        parts = hessian(self.problem.loss, at.x)
        if all(entries_of(operator) for operator in operators):
            diagonal = np.zeros(len(at.x))
            for operator, weights in parts:
                diagonal[entries_of(operator)] += per_entry(weights, operator.shape[0])
            if not diagonal.all():
                return
            step, leftover = at.residual / diagonal, 0.0
            changes = [-weigh(weights, operator.times(step)) for operator, weights in parts]
        else:
            if self.inverse is None or not is_quadratic(self.problem.loss):
                self.inverse = Systems(len(at.x), self.equations).factorised(parts)
            inverse = self.inverse
            repair = inverse and _complete(repairs(parts, inverse, at.residual, at.free), at)
            if not repair:
                return
            changes, leftover = repair.changes, _leftover(at, repair)
        yield _proved(at, [*changes, *[None] * len(at.terms)], leftover)

    def _by_function_of_x(self, at: Iterate) -> Iterator[Bound]:
        """Let a term on x itself take up r, and the loss do so on the entries that are free."""
        for number, tangent in enumerate(at.terms):
            function, entries = tangent.term.function, entries_of(tangent.term.operator)
            if not entries:
                continue
            is_free, slopes = np.ones(len(at.x), bool), function.stiffness(0 * tangent.split, 1.0)
            is_free[entries] = per_entry(slopes == 0, len(tangent.dual))
            if is_free.sum() > _MAX_FREE:
                continue
            changes, residual = self._on_free_entries(at, np.flatnonzero(is_free))
            if residual is not None:
                changes += [None] * len(at.terms)
                changes[len(at.losses) + number] = np.where(is_free, 0, -residual)[entries]
                yield _proved(at, changes)

    def _on_free_entries(self, at: Iterate, free: Array) -> tuple[list[Array | None], Array | None]:
        """Return the changes to the loss's duals that clear these entries of r, and the new r."""
        if not len(free) or not at.losses:
            return [None] * len(at.losses), None if at.residual[free].any() else at.residual
        units = np.zeros((len(free), len(at.x)))
        units[np.arange(len(free)), free] = 1
        parts = [(op, np.sqrt(weights)) for op, weights in hessian(self.problem.loss, at.x)]
        roots = np.hstack([[weigh(w, op.times(unit)) for unit in units] for op, w in parts])
        lengths = np.linalg.norm(roots, axis=1)
        lengths[lengths == 0] = 1
        roots, wanted = roots / lengths[:, None], -at.residual[free] / lengths
        least = np.linalg.lstsq(roots, wanted)[0]
        if norm(roots @ least - wanted) ** 2 > 1e-9 * _COMPLETE * max(at.size, inner(least, least)):
            return [], None
        pieces = np.split(least, np.cumsum([operator.shape[0] for operator, _ in parts[:-1]]))
        changes = [weigh(weights, piece) for (_, weights), piece in zip(parts, pieces, strict=True)]
        forces = (
            op.transpose_times(change) for (op, _), change in zip(parts, changes, strict=True)
        )
        return list(changes), at.residual + sum(forces)

    def by_all_terms(
        self, at: Iterate, metric: Metric | None, slack: float, proves: bool, max_steps: int
    ) -> Iterator[Bound]:
        """Share r among the loss and the terms, and yield an estimate and perhaps a proof.

        Without an engine's ``metric``, the terms' duals move where they are at a kink. The repair
        goes on until what it leaves is worth at most ``slack``, and if it ``proves``, is complete.
        """
        curved = hessian(self.problem.loss, at.x)
        weights = [
            metric.weights[n] if metric else _freedom(t, at.size)
            for t, n in zip(at.terms, at.numbers, strict=True)
        ]
        parts = [
            *curved,
            *(by_rows(t.term.operator, w) for t, w in zip(at.terms, weights, strict=True)),
        ]
        inverse = metric.inverse if metric else self._inverse(parts)
        steps = repairs(parts, inverse, at.residual, at.free)
        first = repair = next(steps)
        for repair in islice(steps, max(max_steps, _LEAST_STEPS)):
            is_enough = not proves and repair.energy < 1e-4 * first.energy
            if (is_enough or _is_complete(repair, first, at)) and _leftover(at, repair) <= slack:
                break
        if metric is None and _is_stuck(repair, first):
            return
        if _is_complete(repair, first, at) and self.loss_is_known:
            yield _proved(at, repair.changes, _leftover(at, repair))

        height = sum(tangent.height for tangent in at.losses) - energy(curved, repair.step)
        height -= _leftover(at, repair)
        for tangent, change in zip(at.terms, repair.changes[len(curved) :], strict=True):
            dual = tangent.dual + change
            estimate, left = tangent.estimated_height(dual, at.size)
            height += estimate - _doubt(tangent, dual, left, is_exacting=metric is None) * at.size
        yield Bound(height, is_proved=False)

    def _inverse(self, parts: Sequence[Weighted]) -> Inverse:
        return self.systems.factorised(parts) or self.systems.preconditioner(parts)


def _proved(at: Iterate, changes: Sequence[Array | None], leftover: float = 0.0) -> Bound:
    """Return the dual objective after these changes and a common scaling, less what r has left."""
    tangents = at.tangents
    duals = [t.dual if c is None else t.dual + c for t, c in zip(tangents, changes, strict=True)]
    pairs = list(zip(tangents, duals, strict=True))
    scale = max((t.gauge(y) for t, y in pairs if y is not t.dual), default=1.0)
    return Bound(sum(t.proved_height(y if scale == 1 else y / scale) for t, y in pairs) - leftover)


def _freedom(tangent: Tangent, size: float) -> Array:
    """Return a W that is large where the dual has room to move, and near zero elsewhere."""
    term, y, size = tangent.term, tangent.dual, size or 1.0
    if term.function.is_constraint:
        return np.asarray(_FREEDOM * len(y) / size * y**2)
    level = _FREEDOM * (np.abs(y).sum() or size) / size
    weights = per_entry(term.weight * term.function.stiffness(tangent.split, level), len(y))
    return np.where((y == 0) & (tangent.split != 0), 0.0, weights)  # There g is flat.


def _doubt(tangent: Tangent, dual: Array, left: Array, is_exacting: bool) -> float:
    """Return the share of the objective that one entry's infeasible dual may yet gain.

    The optimal z may be far larger there than the estimate allows for. A dual beyond its domain by
    a share ε can then gain ε² of the objective, or less if the term is spread over many entries,
    or ε of what the largest entry costs.
    """
    excess = tangent.gauge(dual) - 1
    if is_exacting:
        sizes = np.maximum(np.abs(dual), 1e-9 * np.abs(tangent.dual))
        shares = np.abs(left) / np.where(sizes > 0, sizes, np.inf)
        return min(max(excess, float(shares.max())), 1) ** 2
    if tangent.term.function.is_constraint:
        return 0.0
    excess = max(excess, ratio(np.abs(left).max(), np.abs(dual).max()))
    shares = np.abs(tangent.dual * tangent.split)
    excess, largest = min(excess, 1), shares.max() / shares.sum() if shares.any() else 1
    return float(max(excess**2 * largest**0.5, excess * largest))


def _leftover(at: Iterate, repair: Repair) -> float:
    return repair.energy + inner(np.abs(repair.residual), np.abs(at.x))


def _is_complete(repair: Repair, first: Repair, at: Iterate) -> bool:
    is_small = repair.energy <= _COMPLETE * max(at.size, 1e-6 * first.energy)
    return is_small and not _is_stuck(repair, first)


def _is_stuck(repair: Repair, first: Repair) -> bool:
    """Whether the objective has a slope along an entry of x along which nothing curves."""
    return bool(first.residual[first.residual == repair.residual].any())


def _complete(steps: Iterator[Repair], at: Iterate) -> Repair | None:
    first = next(steps)
    candidates = chain([first], islice(steps, 3))
    return next((repair for repair in candidates if _is_complete(repair, first, at)), None)
