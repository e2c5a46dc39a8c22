"""What an engine and the driver exchange."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from ..arrays import Array, ratio


class Gap(NamedTuple):
    """The objective at a feasible x, and its distance from a lower bound on the optimum."""

    objective: float
    gap: float
    proved: bool = True

    @property
    def error(self) -> float:
        """The gap relative to the optimum."""
        return ratio(max(self.gap, 0), max(abs(self.objective) - self.gap, 0))


@dataclass(frozen=True)
class State:
    """One iterate of an engine, which may reuse its arrays once it is asked for the next.

    Parameters
    ----------
    x : ndarray or dict
        The flattened unknown, or the blocks of a `BlockProblem` by name.
    splits : sequence of ndarray
        For each term, a point z that its prox returned and that Kx approaches.
    duals : sequence of ndarray
        For each term, a subgradient at z. If z = prox(v, τ), then (v − z) / τ is one.
    memory : object, optional
        Anything that the engine wants back at a warm start, such as its step sizes.
    due : bool, optional
        Whether to test this state for convergence. By default the driver decides.
    loss_parts : (sequence of ndarray, ndarray), optional
        Ax for each term of the loss, and the loss's gradient, if the engine has them at hand.
    gap : Gap, optional
        The objective and a duality gap, if the engine has them at hand.
    tol : float
        On the starting state, the tolerance of the solve.

    Examples
    --------
    >>> import numpy as np
    >>> State(np.zeros(2)).duals
    ()
    """

    x: Any
    splits: Sequence[Array] = ()
    duals: Sequence[Array] = ()
    memory: Any = None
    due: bool | None = None
    loss_parts: tuple[Sequence[Array], Array] | None = None
    gap: Gap | None = None
    tol: float = 1e-5


class LazyState(State):
    """A state whose splits and duals are made on demand, since most states are never tested."""

    _pairs: Callable[[], tuple[Sequence[Array], Sequence[Array]]]

    def __init__(
        self, x: Array, memory: Any, pairs: Callable[[], Any], due: bool | None = None
    ) -> None:
        vars(self).update(x=x, memory=memory, _pairs=pairs, due=due)

    @cached_property
    def _both(self) -> tuple[Sequence[Array], Sequence[Array]]:
        return self._pairs()

    splits = property(lambda self: self._both[0])
    duals = property(lambda self: self._both[1])


class Engine(Protocol):
    """Frozen settings plus a stream of states. The driver decides when to stop.

    Examples
    --------
    >>> from proxfuse import LeastSquares, Problem, solve
    >>> class GradientDescent:
    ...     def states(self, problem, start):
    ...         x = start.x
    ...         while True:
    ...             x = x - 0.25 * problem.loss.grad(x)
    ...             yield State(x)
    >>> solve(Problem(1, LeastSquares([[1.0], [1.0]], [0.0, 2.0])), GradientDescent()).x
    array([1.])
    """

    def states(self, problem: Any, start: State) -> Iterator[State]:
        """Yield the state after each iteration from ``start``, without end."""


class EngineMismatchError(ValueError):
    """The engine cannot take this problem. The message names one that can."""
