"""The exact prox of ℓ1 on the differences along a chain, and the engine that uses it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Array, flat, inner
from ...operators.identity import Identity
from ...problem import Problem
from ...prox.base import Prox
from ...term import Term
from ...threads import compiled
from ..state import Engine, EngineMismatchError, Gap, LazyState, State
from .edges import EdgeNorms, diagonal_curvature


@dataclass(frozen=True)
class Chain:
    """For a smooth loss plus Σ rᵢ|xᵢ − xᵢ₊₁|, treat that term as one function with an exact prox.

    With a diagonal quadratic loss, one prox solves the problem. With any other, ``inner`` runs on
    the rewritten problem, in which the term has no operator.
    """

    inner: Engine

    @staticmethod
    def takes(problem: Problem) -> bool:
        """Whether the one term is ℓ1 on the differences along a chain, or along several."""
        return _Variation.of(problem) is not None

    def states(self, problem: Problem, start: State) -> Iterator[State]:
        """Yield the solution, or the states of the inner engine in the problem's own terms."""
        variation = _Variation.of(problem)
        if variation is None:
            raise EngineMismatchError("Chain needs one term: ℓ1 on the differences along a chain.")
        operator, masses = problem.terms[0].operator, diagonal_curvature(problem.loss, problem.size)
        if masses is not None:
            x = variation.minimise(-problem.loss.grad(np.zeros(problem.size)) / masses, 1 / masses)
            dual, residual = variation.dual(x, -problem.loss.grad(x))
            split = operator.times(x)
            proof = problem.loss(x) + inner(dual, split), inner(residual, residual / masses) / 2
            yield State(x, [split], [dual], due=True, gap=Gap(*proof))
            return

        def in_own_terms(state: State) -> tuple[list[Array], list[Array]]:
            (z,), (force,) = state.splits, state.duals
            return [operator.times(z)], [variation.dual(z, force)[0]]

        rewritten = problem.with_parts(terms=[Term(variation, Identity((problem.size,)))])
        start = replace(start, splits=[start.x], duals=[operator.transpose_times(start.duals[0])])
        for state in self.inner.states(rewritten, start):
            yield LazyState(state.x, state.memory, partial(in_own_terms, state))


class _Variation(Prox):
    """Σ radiiᵢ·|xᵢ − xᵢ₊ₛ| for a stride s, with a step for each entry."""

    def __init__(self, norms: EdgeNorms, weight: float, stride: int, size: int) -> None:
        super().__init__()
        self.norms, self.weight, self.stride, self.n_rows = norms, weight, stride, size

    @cached_property
    def radii(self) -> Array:
        """The weight of each entry's link to the next, chain by chain."""
        radii = np.zeros(self.n_rows)
        radii[: len(self.norms.edges)] = self.weight * self.norms.radii
        return self._by_chain(radii)

    @classmethod
    def of(cls, problem: Problem) -> "_Variation | None":
        """Recognise a lone term whose row i is zero or joins the entries i and i + s."""
        is_lone, size = len(problem.terms) == 1 and problem.loss.terms, problem.size
        norms = EdgeNorms.of(problem.terms[0]) if is_lone else None
        if norms is None or norms.width > 1 or len(norms.edges) > size:
            return None
        first, second = norms.edges[np.argmax(norms.scales != 0)]
        stride = int(second - first)
        if stride <= 0 or size % stride or not _are_links(norms.edges, stride):
            return None
        return cls(norms, problem.terms[0].weight, stride, size)

    def __call__(self, x: ArrayLike) -> float:
        return inner(self.radii[:-1], np.abs(np.diff(self._by_chain(flat(x)))))

    def minimise(self, x: Array, steps: Array) -> Array:
        steps, denoised = np.repeat(steps, x.size // len(steps)), np.empty(x.size)
        _denoise(self._by_chain(x), self._by_chain(steps), self.radii, denoised)
        return self._by_entry(denoised)

    def dual(self, x: Array, force: Array) -> tuple[Array, Array]:
        """Return a subgradient y at Kx for which Kᵀy is ``force``, and what is left of that."""
        flows, residual = _accumulate(self._by_chain(x), self._by_chain(force), self.radii)
        dual = self.norms.to_dual(self._by_entry(flows)[: len(self.norms.edges)])
        return dual, self._by_entry(residual)

    def _by_chain(self, values: Array) -> Array:
        return values.reshape(-1, self.stride).T.ravel()

    def _by_entry(self, values: Array) -> Array:
        return values.reshape(self.stride, -1).T.ravel()


def _are_links(edges: Array, stride: int) -> bool:
    first, second = edges.T
    links = (first == np.arange(len(edges), dtype=np.int32)) & (second - first == stride)
    return bool(links.all() or (links | (first == second)).all())


@compiled
def _denoise(v: Array, steps: Array, radii: Array, x: Array) -> None:
    """Minimise Σ (xᵢ − vᵢ)² / 2stepsᵢ + Σ radiiᵢ|xᵢ − xᵢ₊₁|, where the last radius is zero.

    This is Johnson's dynamic programme, which takes linear time on any input. The derivative of the
    best cost up to sample i, as a function of xᵢ, is increasing and piecewise linear. Its knots lie
    in a deque. Passing it over a link clips it to ±radius, which gives the interval that xᵢ is then
    clamped to on the way back.
    """
    n = len(v)
    knots, rises, ceilings = np.empty(2 * n), np.empty(2 * n), np.empty(n)
    # A common offset would round the knots, and so would a radius that no flow can reach.
    centre, reach = v.mean(), 0.0
    for i in range(n):
        reach += 2 * abs(v[i] - centre) / steps[i]
    low, high, last = n, n - 1, 0.0
    for i in range(n):
        mass = 1 / steps[i]
        radius, pull = min(radii[i], reach), mass * (v[i] - centre)
        slope, level = mass, radius - last - pull
        while low <= high and slope * knots[np.uintp(low)] + level < 0:
            slope += rises[np.uintp(low)]
            level -= rises[np.uintp(low)] * knots[np.uintp(low)]
            low += 1
        x[i], rise = -level / slope, slope
        slope, level = mass, last - radius - pull
        while low <= high and slope * knots[np.uintp(high)] + level > 0:
            slope -= rises[np.uintp(high)]
            level += rises[np.uintp(high)] * knots[np.uintp(high)]
            high -= 1
        low, high, last, ceilings[i] = low - 1, high + 1, radius, -level / slope
        knots[np.uintp(low)], rises[np.uintp(low)] = x[i], rise
        knots[np.uintp(high)], rises[np.uintp(high)] = ceilings[i], -slope
    following = 0.0
    for i in range(n - 1, -1, -1):
        following = min(max(following, x[i]), ceilings[i])
        x[i] = following + centre


@compiled
def _accumulate(x: Array, force: Array, radii: Array) -> tuple[Array, Array]:
    """Sum the force along the chain. The sum is known at each jump, so rounding does not grow."""
    flows, residual, flow, last = np.empty(len(x)), np.empty(len(x)), 0.0, 0.0
    for i in range(len(x)):
        jump = x[i] - x[min(i + 1, len(x) - 1)]
        flow = flow + force[i] if jump == 0 else np.sign(jump) * radii[i]
        flows[i] = min(max(flow, -radii[i]), radii[i])
        residual[i], last = force[i] - flows[i] + last, flows[i]
    return flows, residual
