"""ADMM on a `BlockProblem`, whose blocks bring their own updates."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from ...arrays import Array
from ...problem import BlockProblem
from ..state import State


def block_states(
    problem: BlockProblem, start: State, rho: float, growth: Callable[[int], float]
) -> Iterator[State]:
    """Minimise over each block in turn, then add the constraint's residual to the scaled dual.

    The dual is updated in place, since it is as large as the data.
    """
    values, rho = dict(start.x), rho if start.memory is None else start.memory
    dual = start.duals[0] / rho if start.duals else 0 * problem.residual(values)
    for iteration in count(1):
        for block in problem.blocks:
            values[block.name] = block.step(values, dual, rho)
        residual = problem.residual(values)
        dual += residual
        yield _BlockState(dict(values), residual, dual, rho)
        if (factor := growth(iteration)) != 1:
            dual /= factor
            rho *= factor


class _BlockState(State):
    """Its one split is the residual, its one dual the multiplier, and its memory the penalty."""

    _scaled_dual: Array

    def __init__(self, x: dict[str, Any], residual: Array, dual: Array, penalty: float) -> None:
        vars(self).update(x=x, splits=(residual,), memory=penalty, _scaled_dual=dual)

    @property
    def duals(self) -> tuple[Array]:
        return (self.memory * self._scaled_dual,)
