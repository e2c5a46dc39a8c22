"""The least change to the duals that makes Σ Kᵀy zero.

With r = Σ Kᵀy and M = Σ KᵀWK, the changes Δ = −WK·M⁻¹r cancel r and have the least Σ Δᵀ W⁻¹ Δ.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from ...arrays import Array, inner
from ..curvature import Weighted, weigh


@dataclass(frozen=True)
class Metric:
    """The W of each term, and a product with the inverse of M or of a matrix near it."""

    weights: Sequence[Array]
    inverse: Callable[[Array], Array]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Pickle as None, so that a `Result` travels without its factorisation."""
        return type(None), ()


@dataclass(frozen=True)
class Repair:
    """The step M⁻¹r so far, each part's Δ, the r that is left, and its energy rᵀM⁻¹r."""

    step: Array
    changes: list[Array]
    residual: Array
    energy: float


def repairs(
    parts: Sequence[Weighted],
    inverse: Callable[[Array], Array],
    residual: Array,
    tangent: Callable[[Array], Array],
) -> Iterator[Repair]:
    """Yield ever better repairs, by conjugate gradients preconditioned with ``inverse``.

    The residual follows the changes themselves, so rounding in M or in its factor cannot hide it.
    ``tangent`` removes what linear equations on x take up.
    """
    step, changes = np.zeros(len(residual)), [np.zeros(operator.shape[0]) for operator, _ in parts]
    residual = tangent(residual)
    direction = inverse(residual)
    energy = inner(residual, direction)
    while True:
        yield Repair(step, changes, residual, abs(energy))
        pushes = [weigh(weights, operator.times(direction)) for operator, weights in parts]
        forces = (op.transpose_times(push) for (op, _), push in zip(parts, pushes, strict=True))
        force = tangent(reduce(add, forces, np.zeros(len(residual))))
        if not (curvature := inner(direction, force)) > 0 or not energy > 0:
            return
        length = energy / curvature
        step, residual = step + length * direction, residual - length * force
        changes = [change - length * push for change, push in zip(changes, pushes, strict=True)]
        preconditioned, earlier = inverse(residual), energy
        energy = inner(residual, preconditioned)
        direction = preconditioned + energy / earlier * direction
