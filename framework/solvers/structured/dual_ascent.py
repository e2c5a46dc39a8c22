"""Accelerated coordinate ascent on the dual of a sum of norms over a graph.

For ½‖x − c‖² + Σ rₑ‖xₖ − xₗ‖ the dual is a flow y with ‖yₑ‖ ≤ rₑ on each edge, and x = c − Dᵀy.
An edge that is below its capacity joins its ends at the optimum, so contracting those edges turns a
rough dual into a primal with exact ties.
"""

from collections.abc import Iterator, Sized
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from ...arrays import Array, Indices, norm, unsigned
from ...graphs.components import connected_components
from ...problem import Problem
from ...threads import compiled, unrolled
from ..state import EngineMismatchError, Gap, State
from .edges import EdgeNorms, diagonal_curvature

# A step of ½ would level an edge's ends, but with momentum it is unstable.
_STEP = 0.42
# The gap costs about one sweep, and is measured after this many.
_SWEEPS_PER_GAP, _GAPS_PER_ITERATION = 4, 8
# These sweeps seldom shrink the gap by more than this factor, so a large one is not measured again.
_BEST_GAIN = 3
# The sweep takes turns between this many runs of edges, so that a step seldom waits for the last.
_LANES = 16


class _Network:
    """A problem as ½‖x − centres‖² + least + Σ radii·‖Dx‖, with the edges in the order of a sweep.

    Its x is the problem's times the curvature, less an offset that would round the differences.
    """

    def __init__(self, problem: Problem) -> None:
        self.curvature = _curvature(problem)
        norms = EdgeNorms.of(problem.terms[0]) if self.curvature else None
        if norms is None:
            raise EngineMismatchError("DualAscent needs ‖x − c‖² and one sum of norms over edges.")
        self.loss, (self.term,), self.norms = problem.loss, problem.terms, norms
        n_edges = len(norms.edges)
        order = np.arange(-(-n_edges // _LANES) * _LANES).reshape(_LANES, -1).T.ravel()
        self.order, self.places = order[order < n_edges], np.empty(n_edges, np.intp)
        self.places[self.order] = np.arange(n_edges)
        self.edges, self.radii = norms.edges.take(self.order, axis=0), norms.radii[self.order]

        pull = -problem.loss.grad(np.zeros(problem.size))
        nodes = pull.reshape(-1, norms.width)
        self.offset = np.tile(np.median(nodes[:: len(nodes) // 100 + 1], axis=0), len(nodes))
        self.centres = pull - self.offset
        self.least = self.curvature * problem.loss(pull / self.curvature)

    def is_of(self, problem: Problem) -> bool:
        """Whether the problem differs from this one in nothing but the term's weight."""
        (term,), own = problem.terms, self.term
        is_same = term.function is own.function and term.operator is own.operator
        return is_same and problem.loss is self.loss


class _Solution(NamedTuple):
    weight: float
    x: Array
    y: Array


@dataclass(frozen=True)
class Flows:
    """What a solve leaves for the next on a path: the network, and the last two solutions."""

    network: _Network
    last: _Solution
    before: _Solution

    @classmethod
    def first(cls, problem: Problem, dual: Array) -> Self:
        """Begin from a dual of the problem's term."""
        network = _Network(problem)
        x = network.centres - network.term.operator.transpose_times(dual)
        y = network.norms.from_dual(dual).reshape(len(network.order), -1)
        solution = _Solution(0.0, x, y.take(network.order, axis=0).ravel())
        return cls(network, solution, solution)

    def stride(self, weight: float) -> float:
        """Return the way to this weight as a multiple of the last step, within safe limits."""
        step = self.last.weight - self.before.weight
        return min(max((weight - self.last.weight) / step, -1.0), 2.0) if step else 0.0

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
        path, term = start.memory, problem.terms[0]
        if not (isinstance(path, Flows) and path.network.is_of(problem)):
            path = Flows.first(problem, start.duals[0])
        network, width = path.network, path.network.norms.width
        points = np.stack([path.last.x, path.before.x])
        flows = np.stack([path.last.y, path.before.y])
        joined = np.empty(len(network.edges), bool)
        graph = unsigned(network.edges), term.weight * network.radii, unrolled(width), joined

        # The first sweep's momentum is the extrapolation, and the second has none.
        age, beta, error = -1, path.stride(term.weight), 0.0
        while True:
            for count in reversed(range(_GAPS_PER_ITERATION)):
                age, beta = _ascend(*graph, points, flows, age, beta)
                if count and (error := min(error, 1) / _BEST_GAIN) > start.tol:
                    continue
                labels = connected_components(problem.size // width, network.edges, joined)
                x, penalty, gap = _contract(*graph, points[0], flows[0], labels)
                objective = network.least + norm(x - network.centres) ** 2 / 2 + penalty
                proof = Gap(objective / network.curvature, gap / network.curvature)
                if (error := proof.error) <= start.tol:
                    break
            x = (x + network.offset) / network.curvature
            dual = flows[0].reshape(-1, width).take(network.places, axis=0).ravel()
            yield State(
                x,
                [term.operator.times(x)],
                [network.norms.to_dual(dual)],
                Flows(network, _Solution(term.weight, points[0], flows[0]), path.last),
                due=True if error <= start.tol else None,
                gap=proof,
            )


def _curvature(problem: Problem) -> float:
    """Return h if the problem is ½h‖x − c‖² plus one term, and otherwise zero."""
    diagonal = diagonal_curvature(problem.loss, problem.size) if len(problem.terms) == 1 else None
    return 0.0 if diagonal is None or np.ptp(diagonal) else float(diagonal[0])


@compiled
def _ascend(
    edges: Indices,
    radii: Array,
    row: Sized,
    joined: Array,
    points: Array,
    flows: Array,
    age: int,
    beta: float,
) -> tuple[int, float]:
    """Sweep an even number of times, and return the sweeps since a restart, and the next β.

    ``points`` and ``flows`` hold the newest x and y and those before, which each sweep overwrites.
    """
    width = len(row)
    for sweep in range(_SWEEPS_PER_GAP):
        last_x, x = points[sweep % 2], points[1 - sweep % 2]
        last_y, y = flows[sweep % 2], flows[1 - sweep % 2]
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
        beta = age / (age + 3)
    return age, beta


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
                energy, gap = energy + jump**2, gap - jump * y[edge * width + c]
            penalty += radii[edge] * np.sqrt(energy)
    return means, penalty, gap + penalty
