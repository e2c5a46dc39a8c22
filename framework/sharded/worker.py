"""What a worker does with its part. Each step is a pure function, so Dask can run it again."""

from collections import deque
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, Indices, flat, inner, norm
from ..losses.linear import Linear
from ..operators.identity import Identity
from ..problem import Problem
from ..prox.smooth import Smooth
from ..solvers.start import first_state
from ..solvers.state import Engine, State
from ..solvers.stopping.answers import Answer
from ..solvers.stopping.duality import DualBounds
from ..solvers.stopping.optimality import OptimalityTest
from ..solvers.stopping.polishing import polished
from ..solvers.stopping.tangents import Iterate
from ..term import Term

# The duals are repaired, in so many steps at most, once a part is within this multiple of tol.
_REPAIR_STEPS, _NEAR = 100, 10


@dataclass(frozen=True)
class Shard:
    """A part's problem, and its row at each end of a cut edge."""

    problem: Problem
    ends: Indices

    @property
    def n_rows(self) -> int:
        """The number of nodes."""
        return int(self.problem.unknowns.parts[0].shape[0])

    def at_ends(self, x: Array) -> Array:
        """Return the row of x at each end."""
        return np.asarray(x.reshape(self.n_rows, -1)[self.ends])

    def by_node(self, values: Array) -> Array:
        """Add up a row for each end into a row for each node."""
        total = np.zeros((self.n_rows, values.shape[1]))
        np.add.at(total, self.ends, values)
        return total

    def plus(self, function: Smooth) -> Problem:
        """Return the problem with one more smooth function of x."""
        extra = Term(function, Identity((self.n_rows, self.problem.size // self.n_rows)))
        return self.problem.with_parts(loss=[*self.problem.loss.terms, extra])


class _Spring(Smooth):
    """Σ ρₖ/2·‖xₖ‖² − ⟨pullₖ, xₖ⟩ over rows: the penalties of the cut edges, up to a constant."""

    is_quadratic = True

    def __init__(self, rho: Array, pull: Array) -> None:
        super().__init__()
        self.rho, self.pull, self.n_rows = rho, pull, len(rho)

    def __call__(self, z: ArrayLike) -> float:
        return inner(flat(z), (self.grad(flat(z)) - self.pull.ravel()) / 2)

    def grad(self, z: Array) -> Array:
        return flat(self.rho * z.reshape(self.pull.shape) - self.pull)

    def curvature(self, z: Array) -> Array:
        return self.rho.ravel()


def advance(
    shard: Shard, state: State | None, rho: Array, targets: Array, engine: Engine, n_iter: int
) -> State:
    """Iterate on the part's problem plus Σ ρ/2·‖x − target‖² over the ends of cut edges."""
    rho = rho[:, None]
    problem = shard.plus(_Spring(shard.by_node(rho), shard.by_node(rho * targets)))
    state = state or first_state(problem, None, None)
    with np.errstate(all="ignore"):
        (state,) = deque(islice(engine.states(problem, state), n_iter), maxlen=1)
        return State(state.x, list(state.splits), list(state.duals), state.memory)


def at_ends(shard: Shard, state: State) -> Array:
    """Return x at the ends of the cut edges."""
    return shard.at_ends(state.x)


class Certificate(NamedTuple):
    """A part's objective, its x at the ends, and bounds on its share of the duality gap."""

    objective: float
    ends: Array
    proved: float
    estimated: float
    rounding: float


def answer(shard: Shard, state: State) -> Answer:
    """Return the polished point of least objective."""
    at = Iterate.of(shard.problem, state)
    answers = (Answer.of(x, at, 0.0) for x in polished(shard.problem, at.x, state.splits))
    return min(answers, key=lambda one: one.error(abs(one.objective - at.height)))


def certify(shard: Shard, state: State, duals: Array, tol: float) -> Certificate:
    """Bound the least of the part's objective plus ⟨y, x⟩ over its ends, for the cut's duals y.

    Those least values add up to a lower bound on the whole problem's optimum.
    """
    force, best = flat(shard.by_node(duals)), answer(shard, state)
    # Measuring from the answer keeps the linear term from swamping the objective's size.
    lagrangian = shard.plus(_Tilt(force, best.x))
    at, bounds = Iterate.of(lagrangian, state), DualBounds(lagrangian)
    mismatch = abs(best.objective - at.height)
    rounding = best.rounding(at, norm(at.x))
    gaps = {True: np.inf, False: np.inf}
    with np.errstate(all="ignore"):
        found = list(bounds.cheap(at))
        if not found and mismatch <= _NEAR * tol * at.size + rounding:
            metric = getattr(state.memory, "metric", None)
            if OptimalityTest(shard.problem, state).needs_own_metric:
                metric = None
            slack = tol * at.size / 4
            found = list(bounds.by_all_terms(at, metric, slack, False, _REPAIR_STEPS))
    for bound in found:
        gap = best.objective + best.excess - bound.value
        gaps[bound.is_proved] = min(gaps[bound.is_proved], max(gap, mismatch))
    if best.error(0.0) > tol:
        gaps = dict.fromkeys(gaps, np.inf)
    return Certificate(best.objective, shard.at_ends(best.x), gaps[True], gaps[False], rounding)


class _Tilt(Linear):
    """⟨c, x − centre⟩."""

    def __init__(self, costs: Array, centre: Array) -> None:
        super().__init__(costs)
        self.centre = centre

    def __call__(self, z: ArrayLike) -> float:
        return inner(self.costs, flat(z) - self.centre)

    def conjugate(self, y: Array) -> float:
        return super().conjugate(y) + inner(y, self.centre)


def solution(shard: Shard, state: State) -> State:
    """Return the polished state, without the engine's memory."""
    return replace(state, x=answer(shard, state).x, memory=None)


def shaped(state: State, shape: tuple[int, ...]) -> Array:
    """Return x in the shape of the part's unknown."""
    return np.reshape(state.x, shape)
