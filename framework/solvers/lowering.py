"""A `Problem` in ADMM's own form: the blocks x, h and z with the constraint h − z = 0."""

from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array, inner
from ..linalg.cholesky import Panels
from ..linalg.costs import Budget
from ..linalg.systems import Systems
from ..operators.base import Operator
from ..operators.identity import Identity
from ..problem import Block, BlockProblem, Problem
from ..rows import row_norms
from .halpern import Halpern
from .penalties import Balance, Penalties
from .splitting import Splitting
from .state import EngineMismatchError, State
from .x_step import XStep

if TYPE_CHECKING:
    from .admm import ADMM


def _energy(operator: Operator, weights: Array, x: Array) -> float:
    image = operator.times(x)
    return inner(weights, row_norms(image, image.size // len(weights)) ** 2)


_BALANCE = Balance(_energy, first=10.0, travel=1.8)
_PLAIN_ITERATIONS = 64
_TYPICAL_ITERATIONS, _TYPICAL_SPLIT_ITERATIONS = 100, 600


class Lowered:
    """The steps of the three blocks, with the penalties and the factorisation that they share."""

    def __init__(
        self, problem: Problem, start: State, settings: "ADMM", least_sweeps: float = 0
    ) -> None:
        self.settings, loss = settings, problem.loss
        self.relaxation = settings.relaxation if problem.convex else 1.0
        whole = loss.as_prox() if settings.split_loss else None
        if whole is not None:
            self.splitting = Splitting(problem, (whole, Identity(problem.shape)))
        else:
            self.splitting = Splitting(problem, None if loss.is_quadratic else loss.as_term())
        x, z, y = self.splitting.begin(start)
        self.image = self.splitting.apply(x)
        self.blocks = {"x": x, "h": z.copy(), "z": z}
        self.penalties = Penalties(self.splitting, _BALANCE, x, z, y)
        if settings.rho is not None:
            self.penalties.fix(settings.rho)
        self.dual = y / self.penalties.rho
        self.cycle: Halpern | None = None

        self.systems = Systems(
            x.size,
            self.splitting.equations,
            panels=start.memory if isinstance(start.memory, Panels) else None,
            budget=Budget(
                iterations=_TYPICAL_ITERATIONS if whole is None else _TYPICAL_SPLIT_ITERATIONS,
                least_sweeps=inf if settings.linear_solver == "direct" else least_sweeps,
                strongly_convex=loss.strong_convexity > 0,
            ),
            factorises=settings.linear_solver != "cg",
        )
        self.x_step = XStep(self.splitting.loss, x, self.penalties.parts, self.systems.exact)
        if settings.linear_solver == "direct" and not self.systems.factorises:
            raise EngineMismatchError(
                "The x-step cannot be factorised: an operator has no matrix, or the factor would "
                'not fit in memory. Use ADMM(linear_solver="cg") or PrimalDual().'
            )

    def as_blocks(self) -> BlockProblem:
        """Return the problem that the loop runs. Its start is ``blocks``, which the loop reuses."""
        return BlockProblem(
            blocks=[
                Block("x", None, self._x_step),
                Block("h", None, self._relaxed_image),
                Block("z", None, self._z_step),
            ],
            residual=lambda blocks: blocks["h"] - blocks["z"],
            objective=lambda blocks: self.splitting.problem.objective(blocks["x"]),
        )

    def _x_step(self, blocks: dict[str, Any], dual: Array, rho: Array) -> Array:
        pull = np.subtract(self.image, blocks["z"], out=blocks["h"])  # h is free until its step.
        pull += dual
        pull *= rho
        return self.x_step(blocks["x"], self.splitting.adjoint(pull))

    def _relaxed_image(self, blocks: dict[str, Any], dual: Array, rho: Array) -> Array:
        self.image = self.splitting.apply(blocks["x"])
        relaxed: Array = np.subtract(self.image, blocks["z"], out=blocks["h"])
        relaxed *= self.relaxation
        relaxed += blocks["z"]
        return relaxed

    def _z_step(self, blocks: dict[str, Any], dual: Array, rho: Array) -> Array:
        return self.splitting.prox(blocks["h"] + dual, self.penalties.steps)

    def retune(self, iteration: int, blocks: dict[str, Any], dual: Array, rho: Array) -> Array:
        """Return the next iteration's penalties: the same array, unless they change."""
        if self.settings.rho is not None:
            grown = self.settings.grown(iteration, blocks, dual, rho)
            if grown is rho or not rho.size:
                return rho
            self.penalties.fix(grown[0])
        elif iteration >= self.penalties.due:
            self.penalties.rebalance(blocks["x"], blocks["z"], rho * dual)
        else:
            if iteration > _PLAIN_ITERATIONS and self.splitting.problem.convex:
                self._damp(blocks, dual)
            return rho
        self.cycle = None
        self.x_step.set_penalties(self.penalties.parts)
        return self.penalties.rho

    def _damp(self, blocks: dict[str, Any], dual: Array) -> None:
        """Move z and the dual by Halpern's scheme, since a run this long is likely to spiral."""
        if self.cycle is None:
            self.cycle = Halpern(blocks["z"], dual, relaxation=1.0)
        else:
            self.cycle.advance(blocks["z"], dual, self.penalties.rho)
            blocks["z"], dual[:] = self.cycle.primal, self.cycle.dual

    def state(self, blocks: dict[str, Any], dual: Array) -> State:
        """Describe an iterate by the problem's own terms."""
        return self.splitting.state(
            blocks["x"], partial(self._unrelaxed, blocks, dual), self.systems.panels
        )

    def _unrelaxed(self, blocks: dict[str, Any], dual: Array) -> tuple[Array, Array]:
        """Redo the z-step without relaxation, which makes the last z and y ring."""
        target = self.image + dual + blocks["z"] - blocks["h"]
        z = self.splitting.prox(target, self.penalties.steps)
        return z, self.penalties.rho * (target - z)
