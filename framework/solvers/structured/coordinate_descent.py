"""Proximal Newton steps by block coordinate descent, with Anderson's extrapolation."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse as sp

from ...arrays import Array, Indices, norm, ratio
from ...operators.matrix import Dense
from ...problem import Problem
from ...term import Term
from ...threads import compiled
from ..curvature import is_quadratic
from .orthant import orthant_minimiser
from .sparsity import Groups

SWEEPS = 5
"""The sweeps in one step, from which Anderson's method then extrapolates."""
_HALVINGS = 30
# If the last sweep moves by this share of the step, the model is solved, and what is slow is the
# sequence of models. That is so where the curvature is only a bound.
_SETTLED = 0.02
# A row with no curvature gets this share of that of a parabola with its slope and the mean value.
_DAMPING = 0.3
# A step takes as long for each entry of the matrix as this many multiply-adds in a factorisation.
_STEP_COST = 100


def descend(problem: Problem, groups: Groups, x: Array) -> Iterator[tuple[Array, float]]:
    """Minimise the loss plus the lengths of the groups, which must be the problem's one term.

    Each step sweeps over the groups, minimising the loss's quadratic model plus the norm in each.
    It yields x and an estimate of the relative duality gap, and ends when it makes no progress. One
    term of the loss may be `Dense`; the others are `Sparse`.
    """
    terms = sorted(problem.loss.terms, key=lambda term: not isinstance(term.operator, Dense))
    columns, quadratic = _columns(terms), is_quadratic(problem.loss)
    members = np.concatenate([block.ravel() for block, _ in groups.blocks])
    sizes = np.concatenate([np.full(*block.shape) for block, _ in groups.blocks])
    radii = np.concatenate([function.weights for _, function in groups.blocks])
    bounds, curvature = np.concatenate([[0], sizes.cumsum()]), None

    def evaluated(x: Array) -> tuple[float, float, Array, list[Array]]:
        images = [term.operator.times(x) for term in terms]
        fit = sum(term.weight * term.function(z) for term, z in zip(terms, images, strict=True))
        penalty = problem.terms[0].function(problem.terms[0].operator.times(x))
        return fit + penalty, penalty, x, images

    def stacked(parts: Sequence[Array]) -> Array:
        return np.concatenate([parts[0].reshape(-1, columns[1]).T.ravel(), *parts[1:]])

    has_orthants, n_rows = columns[1] == 1 and len(radii) == len(x), columns[0].shape[1]
    step_cost = _STEP_COST * sum(term.operator.n_entries for term in terms)
    history: list[tuple[Array, Array]] = []
    (value, _, x, images), spent = evaluated(x), 0
    while True:
        slopes = [t.weight * t.function.grad(z) for t, z in zip(terms, images, strict=True)]
        if curvature is None or not quadratic:
            curvature = stacked(list(map(_curvature, terms, images, slopes)))
            lipschitz = np.full(len(radii), -1.0)
        trail, slope = np.tile(x, (SWEEPS + 1, 1)), stacked(slopes)
        violation = _sweep(*columns, members, bounds, radii, curvature, lipschitz, slope, trail)
        for halvings in range(_HALVINGS):
            moved = evaluated(x + 0.5**halvings * (trail[-1] - x))
            if quadratic or moved[0] <= value + 1e-14 * abs(value):
                break
        else:
            return
        gap = violation * moved[1] + abs(value - moved[0])
        yield moved[2], ratio(gap, abs(moved[0]))
        if (moved[2] == x).all():
            return
        history = [] if quadratic else [*history[1 - SWEEPS :], (x, moved[2])]
        # A step in the orthant is due when the sweeps since the last have cost as much as it does.
        spent, count = spent + step_cost, np.count_nonzero(moved[2])
        if has_orthants and count and spent > count**2 * (n_rows + 4 * count):
            ahead, spent = orthant_minimiser(problem.loss, radii[np.argsort(members)], moved[2]), 0
        elif len(history) > 1 and norm(trail[-1] - trail[-2]) < _SETTLED * norm(trail[-1] - x):
            ahead = _anderson(*np.stack(history, axis=1))
        else:
            ahead = _anderson(trail[:-1], trail[1:])
        value, _, x, images = min(moved, evaluated(ahead), key=lambda point: point[0])


def _curvature(term: Term, z: Array, slope: Array) -> Array:
    """Return the curvature of each row, with a little where the function is locally a line."""
    curvature = term.weight * np.broadcast_to(term.function.curvature(z), z.shape)
    if term.function.is_quadratic or curvature.all():
        return np.asarray(curvature)
    mean = abs(term.weight * term.function(z)) / len(z)
    return np.asarray(np.where(curvature > 0, curvature, _DAMPING * slope**2 / (mean or 1.0)))


def _anderson(before: Array, after: Array) -> Array:
    """Return the affine combination of the iterates whose steps to them cancel best."""
    steps = (after - before) / np.abs(after - before).max()
    products = steps @ steps.T
    products += 1e-13 * np.trace(products) * np.eye(len(steps))
    weights = np.linalg.solve(products, np.ones(len(steps)))
    return np.asarray(weights @ after / weights.sum())


def _columns(terms: Sequence[Term]) -> tuple[Array, int, Indices, Indices, Array]:
    """Lay the stacked operators out by columns: Aᵀ and its width, then the sparse rest as CSC."""
    operators = [term.operator for term in terms]
    dense, width, size = np.empty((operators[0].shape[1], 0)), 1, operators[0].shape[1]
    if isinstance(operators[0], Dense):
        dense, width = np.ascontiguousarray(operators[0].matrix.T), operators.pop(0).width
    parts = [operator.transpose for operator in operators] or [sp.csr_array((size, 0))]
    rest = parts[0] if len(parts) == 1 else sp.hstack(parts, format="csr")
    rows = rest.indices.astype(np.uint32) + np.uint32(width * dense.shape[1])
    return dense, width, rest.indptr.astype(np.uintp), rows, rest.data


@compiled
def _sweep(
    dense: Array,
    width: int,
    offsets: Indices,
    rows: Indices,
    values: Array,
    members: Indices,
    bounds: Indices,
    radii: Array,
    curvature: Array,
    lipschitz: Array,
    slope: Array,
    trail: Array,
) -> float:
    """Fill each row of ``trail`` by a sweep from the row before. Return the last one's violation.

    ``slope`` is the model's gradient by rows of the operator, and follows each move. A group's
    ``lipschitz`` constant is found at its first move, by Gershgorin's bound.
    """
    n_rows, is_flat = dense.shape[1], False

    def dot(j: int, vector: Array) -> float:
        column, first, total = j // width, j % width * n_rows, 0.0
        for i in range(n_rows):
            total += dense[column, i] * vector[np.uintp(first + i)]
        for entry in range(offsets[j], offsets[j + 1]):
            total += values[entry] * vector[rows[entry]]
        return total

    def add(j: int, factor: float, vector: Array, kept: float) -> None:
        column, first = j // width, j % width * n_rows
        for i in range(n_rows):
            row = np.uintp(first + i)
            vector[row] = kept * vector[row] + factor * curvature[row] * dense[column, i]
        for entry in range(offsets[j], offsets[j + 1]):
            row = rows[entry]
            vector[row] = kept * vector[row] + factor * curvature[row] * values[entry]

    scratch, pull, violation = np.zeros(len(slope)), np.empty(trail.shape[1]), 0.0
    for sweep in range(1, len(trail)):
        violation = 0.0
        for group in range(len(radii)):
            start, stop, radius, size = bounds[group], bounds[group + 1], radii[group], 0.0
            for m in range(start, stop):
                j = members[m]
                trail[sweep, j] = trail[sweep - 1, j]
                size += trail[sweep, j] ** 2
            # A group at zero seldom leaves it, so only the first sweep looks at it.
            if size == 0 and sweep > 1:
                continue
            energy = 0.0
            for m in range(start, stop):
                j = members[m]
                pull[j] = -dot(j, slope)
                energy += pull[j] ** 2
            if size == 0 and energy <= radius**2:
                continue
            if lipschitz[group] < 0:
                for m in range(start, stop):
                    j = members[m]
                    add(j, 1.0, scratch, 0.0)
                    total = 0.0
                    for other in range(start, stop):
                        total += abs(dot(members[other], scratch))
                    add(j, 0.0, scratch, 0.0)
                    lipschitz[group] = max(lipschitz[group], total)
            bend, energy = lipschitz[group], 0.0
            if bend <= 0:  # The model is flat here, so it cannot say how far to move.
                is_flat = True
                continue
            for m in range(start, stop):
                j = members[m]
                pull[j] += bend * trail[sweep, j]
                energy += pull[j] ** 2
            share = (1 - radius / np.sqrt(energy)) / bend if energy > radius**2 else 0.0
            energy = 0.0
            for m in range(start, stop):
                j = members[m]
                move = share * pull[j] - trail[sweep, j]
                trail[sweep, j] = share * pull[j]
                add(j, move, slope, 1.0)
                energy += move**2
            if radius > 0:
                violation = max(violation, bend * np.sqrt(energy) / radius)
    return np.inf if is_flat else violation
