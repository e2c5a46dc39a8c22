"""Accelerated coordinate ascent on the dual of a sum of norms over a graph.

For ½‖x − c‖² + Σ rₑ‖xₖ − xₗ‖ the dual is a flow y with ‖yₑ‖ ≤ rₑ on each edge, and x = c − Dᵀy.
An edge that is below its capacity joins its ends at the optimum, so contracting those edges turns a
rough dual into a primal with exact ties.
"""

from collections.abc import Iterator, Sized
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Array, Indices, norm
from ..graphs.components import connected_components
from ..problem import Problem
from ..term import Term
from ..threads import compiled, unrolled
from .edges import EdgeNorms, diagonal_curvature
from .state import EngineMismatchError, Gap, State

# A step of ½ would level an edge's ends, but with momentum it is unstable.
_STEP = 0.42
# The gap costs about one sweep, and is measured after this many.
_SWEEPS_PER_GAP, _GAPS_PER_ITERATION = 4, 8
# The sweep takes turns between this many runs of edges, so that a step seldom waits for the last.
_LANES = 16


@dataclass(frozen=True)
class _Layout:
    """One term's edges in the order of a sweep, at the weight one."""

    term: Term
    norms: EdgeNorms
    order: Indices
    places: Indices
    """The inverse of ``order``."""

    @classmethod
    def of(cls, term: Term) -> "_Layout":
        norms = EdgeNorms.of(replace(term, weight=1.0))
        if norms is None:
            raise EngineMismatchError("DualAscent needs ℓ1 or ℓ2 norms of differences on a graph.")
        n_edges = len(norms.edges)
        order = np.arange(-(-n_edges // _LANES) * _LANES).reshape(_LANES, -1).T.ravel()
        order, places = order[order < n_edges], np.empty(n_edges, np.intp)
        places[order] = np.arange(n_edges)
        edges, radii = norms.edges.take(order, axis=0), norms.radii.take(order)
        return cls(term, replace(norms, edges=edges, radii=radii), order, places)


@dataclass(frozen=True)
class Flows:
    """The layout, with the weight and the dual of the last solve and of the one before."""

    layout: _Layout
    before: tuple[float, Array]
    last: tuple[float, Array]

    def dual_at(self, weight: float) -> Array:
        """Extrapolate the dual along the path, no further than twice its last step."""
        (first, earlier), (second, dual) = self.before, self.last
        share = (weight - second) / (second - first) if second != first else 0.0
        return np.asarray(dual + np.clip(share, -1, 2) * (dual - earlier))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # A pickled result does not carry the graph.


class DualAscent:
    """Sweep over the edges, moving each one's flow so as to level its ends.

    With Nesterov's β, which restarts when the dual objective falls::

        ŷ ← y + β·(y − y_before)
        yₑ ← the projection of ŷₑ + step·(xₖ − xₗ) on ‖yₑ‖ ≤ rₑ, and xₖ, xₗ follow at once

    The number of sweeps grows with the diameter of the fused groups. Along a path, the flows are
    extrapolated from the last two solves.
    """

    @staticmethod
    def takes(problem: Problem) -> bool:
        """Whether the problem is a multiple of ‖x − c‖² plus one sum of norms over edges."""
        return bool(_curvature(problem)) and EdgeNorms.of(problem.terms[0]) is not None

    def states(self, problem: Problem, start: State) -> Iterator[State]:
        """Yield the state after every 32 sweeps, or as soon as the gap is within ``tol``."""
        if not (curvature := _curvature(problem)):
            raise EngineMismatchError("DualAscent needs a multiple of ‖x − c‖² and one term.")
        (term,), (dual,), path = problem.terms, start.duals, start.memory
        known = path.layout.term if isinstance(path, Flows) else None
        if known and known.function is term.function and known.operator is term.operator:
            layout, before, dual = path.layout, path.last, path.dual_at(term.weight)
        else:
            layout, before = _Layout.of(term), (0.0, np.zeros(1))
        norms, width = layout.norms, layout.norms.width

        # The sweeps work on curvature·x, less a common offset that would round the differences.
        pull = -problem.loss.grad(np.zeros(problem.size))
        offset = np.tile(pull[:width], len(pull) // width)
        least = curvature * problem.loss(pull / curvature)
        centres, joined = pull - offset, np.empty(len(norms.edges), bool)
        points, flows = np.empty((2, len(pull))), np.empty((2, len(joined), width))
        points[:] = centres - term.operator.transpose_times(dual)
        flows[:] = norms.from_dual(dual).reshape(-1, width).take(layout.order, axis=0)
        graph = norms.edges.view(np.uint32), term.weight * norms.radii, unrolled(width), joined

        age = 0
        while True:
            for _ in range(_GAPS_PER_ITERATION):
                age = _ascend(*graph, points, flows.reshape(2, -1), age)
                labels = connected_components(len(pull) // width, norms.edges, joined)
                x, penalty, gap = _contract(*graph, points[0], flows[0], labels)
                objective = least + norm(x - centres) ** 2 / 2 + penalty
                if due := gap <= start.tol * (abs(objective) - gap):
                    break
            x = (x + offset) / curvature
            dual = norms.to_dual(flows[0].take(layout.places, axis=0).ravel())
            memory = Flows(layout, before, (term.weight, dual))
            proof = objective / curvature, gap / curvature
            yield State(x, [term.operator.times(x)], [dual], memory, due or None, gap=Gap(*proof))


def _curvature(problem: Problem) -> float:
    """Return h if the problem is ½h‖x − c‖² plus one term, and otherwise zero."""
    diagonal = diagonal_curvature(problem.loss, problem.size) if len(problem.terms) == 1 else None
    return 0.0 if diagonal is None or np.ptp(diagonal) else float(diagonal[0])


@compiled
def _ascend(
    edges: Indices, radii: Array, row: Sized, joined: Array, points: Array, flows: Array, age: int
) -> int:
    """Sweep an even number of times, and return the sweeps since the momentum's restart.

    ``points`` and ``flows`` hold the newest x and y and those before, which each sweep overwrites.
    """
    width = len(row)
    for sweep in range(_SWEEPS_PER_GAP):
        last_x, x = points[sweep % 2], points[1 - sweep % 2]
        last_y, y = flows[sweep % 2], flows[1 - sweep % 2]
        beta = age / (age + 3)
        for i in range(len(x)):
            x[i] = last_x[i] + beta * (last_x[i] - x[i])

        for edge in range(len(edges)):
            first, second, energy = edges[edge, 0] * width, edges[edge, 1] * width, 0.0
            for c in range(width):
                e, k, m = np.uintp(edge * width + c), np.uintp(first + c), np.uintp(second + c)
                move = _STEP * (x[k] - x[m])
                flow = last_y[e] + beta * (last_y[e] - y[e]) + move
                x[k], x[m], y[e] = x[k] - move, x[m] + move, flow
                energy += flow * flow
            joined[edge] = below = energy < radii[edge] ** 2
            if not below and energy > 0:
                share = radii[edge] / np.sqrt(energy)
                for c in range(width):
                    e, k, m = np.uintp(edge * width + c), np.uintp(first + c), np.uintp(second + c)
                    move = (share - 1) * y[e]
                    x[k], x[m], y[e] = x[k] - move, x[m] + move, share * y[e]

        # The dual objective is a constant less ½‖x‖².
        fall = 0.0
        for i in range(len(x)):
            fall += (x[i] - last_x[i]) * (x[i] + last_x[i])
        age = 0 if fall > 0 else age + 1
    return age


@compiled
def _contract(
    edges: Indices, radii: Array, row: Sized, joined: Array, x: Array, y: Array, labels: Indices
) -> tuple[Array, float, float]:
    """Replace x by its mean over each group. Return that with its penalty and its duality gap."""
    width, penalty, gap = len(row), 0.0, 0.0
    sums, counts, means = np.zeros(len(x)), np.zeros(len(labels)), np.empty(len(x))
    for node in range(len(labels)):
        counts[labels[node]] += 1
        for c in range(width):
            sums[labels[node] * width + c] += x[node * width + c]
    for node in range(len(labels)):
        for c in range(width):
            means[node * width + c] = sums[labels[node] * width + c] / counts[labels[node]]
            gap += (means[node * width + c] - x[node * width + c]) ** 2 / 2
    for edge in range(len(edges)):
        if not joined[edge]:
            energy = 0.0
            for c in range(width):
                jump = means[edges[edge, 0] * width + c] - means[edges[edge, 1] * width + c]
                energy, gap = energy + jump**2, gap - jump * y[edge, c]
            penalty += radii[edge] * np.sqrt(energy)
    return means, penalty, gap + penalty
