"""One step of proximal gradient: by a single prox, or by an inner loop on the dual.

Called with a point v and the gradient there, a step returns the new state, the gradient at it, and
the direction of descent M(x⁺ − v). It also notes whether it was ``accurate``, since momentum would
amplify the error of a step that was not.
"""

import numpy as np

from ...arrays import Array, inner, ratio
from ...linalg.systems import Systems, bounded_energy
from ...operators.identity import Identity
from ...problem import Problem
from ...prox.denoiser import Denoiser
from ..curvature import energy, hessian
from ..splitting import Splitting
from ..state import State
from .penalties import Balance, Penalties
from .x_step import is_covered

# Near the solution the loss often curves less, so each step first tries a longer stride.
_CURVATURE_DECAY = 0.9
# Slack penalties make long outer steps, which the inner loop pays for.
_BALANCE = Balance(bounded_energy, first=3.0, travel=0.15)
# The inner loop ends when its residual is this share of the step.
_INNER_TOLERANCE = 0.02


def next_momentum(momentum: float) -> tuple[float, float]:
    """Advance Nesterov's sequence, and return it with the weight of the last move."""
    following = (1 + (1 + 4 * momentum**2) ** 0.5) / 2
    return following, (momentum - 1) / following


def has_direct_prox(problem: Problem) -> bool:
    """Whether all the terms together are one function of x itself."""
    splitting = Splitting(problem)
    if len(splitting.terms) != 1 or splitting.equations is not None:
        return False
    (term,) = splitting.terms  # A denoiser stands for a prox at ADMM's penalty alone.
    return isinstance(term.operator, Identity) and not isinstance(term.function, Denoiser)


class DirectStep:
    """The step in a diagonal metric, where it is the prox of the one term."""

    accurate = True

    def __init__(self, problem: Problem, start: State) -> None:
        self.splitting, self.loss, self.x = Splitting(problem), problem.loss, start.x
        (self.term,) = self.splitting.terms
        parts = hessian(self.loss, self.x)
        shape = parts[0][0].gram_diagonal(np.ones(1)) if len(parts) == 1 else np.ones(1)
        uneven = len(shape) == self.term.function.n_rows and shape.any()
        self.rows = np.where(shape > 0, shape, shape.max()) if uneven else np.ones(1)
        self.diagonal = np.repeat(self.rows, self.x.size // len(self.rows))
        slope = self.loss.grad(self.x) / self.diagonal
        slope = slope if slope.any() else self.diagonal**-0.5
        self.curvature = ratio(energy(parts, slope), inner(slope**2, self.diagonal)) or 1.0
        self.least_curvature = self.curvature * (1e-12 if problem.convex else 1.0)

    def __call__(self, v: Array, gradient: Array) -> tuple[State, Array, Array]:
        """Take the step, halving it until the metric covers the loss."""
        self.curvature = max(self.curvature * _CURVATURE_DECAY, self.least_curvature)
        while True:
            metric, steps = self.curvature * self.diagonal, self.term.weight / self.rows
            x = self.term.function.minimise(v - gradient / metric, steps / self.curvature)
            descent, next_gradient = metric * (x - v), self.loss.grad(x)
            if is_covered(self.loss, v, x, next_gradient - gradient, inner(descent, x - v)):
                break
            self.curvature *= 2
        return (
            self.splitting.state(x, lambda: (x, -gradient - descent)),
            next_gradient,
            descent,
        )


class DualLoopStep:
    """The step for terms g(Kx), by accelerated ascent on the dual y from its last value.

    The metric is the loss's curvature plus a bound on KᵀρK, which makes ρ a safe dual step. Linear
    equations on x hold at every inner iteration.
    """

    def __init__(self, problem: Problem, start: State, max_inner: int) -> None:
        self.splitting, self.max_inner, self.n_steps = Splitting(problem), max_inner, 0
        systems = Systems(problem.size, self.splitting.equations)
        self.penalties = Penalties(self.splitting, _BALANCE, start, systems, systems.bound)
        (self.x, _, self.y), self.length = self.penalties.take_start(), 1.0

    def __call__(self, v: Array, gradient: Array) -> tuple[State, Array, Array]:
        """Take the step, halving it until the metric covers the loss, and rebalance when due."""
        loss = self.splitting.loss
        while True:
            x, z, descent = self._ascend(v, gradient)
            next_gradient, allowed = loss.grad(x), inner(descent, x - v)
            if self.penalties.x_step.is_quadratic or is_covered(
                loss, v, x, next_gradient - gradient, allowed
            ):
                break
            self.length /= 2
        state = self.splitting.state(x, lambda: (z, self.y), self.penalties.memory)
        self.n_steps += 1
        if self.n_steps >= self.penalties.due:
            self.penalties.rebalance(x, z, self.y)
            self.length = 1.0
        return state, next_gradient, descent

    def _ascend(self, v: Array, gradient: Array) -> tuple[Array, Array, Array]:
        splitting = self.splitting
        rho = self.penalties.rho / self.length
        ahead = self.y
        momentum = 1.0
        steps = [self.length * step for step in self.penalties.steps]
        for _ in range(self.max_inner):
            descent = -gradient - splitting.adjoint(ahead)
            x = v + self.length * self.penalties.x_step.inverse(descent)
            target = splitting.apply(x) + ahead / rho
            z = splitting.prox(target, steps)
            last, self.y = self.y, rho * (target - z)
            ascent = (self.y - ahead) / rho
            miss = inner(ascent, self.y - ahead)
            self.accurate = miss <= _INNER_TOLERANCE**2 * inner(descent, x - v)
            if self.accurate:
                break
            momentum, beta = next_momentum(momentum if inner(ascent, self.y - last) > 0 else 1.0)
            ahead = self.y + beta * (self.y - last)
        return x, z, descent
