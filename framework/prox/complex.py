"""Functions of complex numbers, as functions of the pairs of real ones that the engines see."""

from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, as_complex, as_pairs, per_entry
from .base import Prox
from .denoiser import Denoiser
from .equals import Equals
from .group_l2 import GroupL2
from .group_norm import Grouped
from .l1 import L1
from .misfits import SquareMisfit
from .nuclear import Nuclear


def on_pairs(function: Prox, shape: tuple[int, ...]) -> Prox:
    """Convert one of our functions, fitted to a complex array of this shape. Norms take moduli."""
    size = int(np.prod(shape))
    if type(function) is L1:
        return GroupL2(function.by_entries(size).weights)
    if type(function) is GroupL2:
        return function
    if isinstance(function, Grouped):
        blocks: list[tuple[Array, GroupL2]] = []
        for members, norm in function.blocks:
            paired = on_pairs(norm, members.shape)
            assert isinstance(paired, GroupL2)
            blocks.append(((2 * members[..., None] + [0, 1]).reshape(paired.n_rows, -1), paired))
        return Grouped(blocks, 2 * size)
    if type(function) is SquareMisfit:
        weights = per_entry(function.weights, 2 * size)
        targets = as_pairs(function.targets).reshape(function.n_rows, -1)
        return SquareMisfit(targets, weights[0] if len(weights) == 1 else weights)
    if type(function) is Nuclear:
        return _ComplexNuclear(function)
    if isinstance(function, Equals):
        return Equals(as_pairs(function.b)).for_shape((*shape, 2))
    if isinstance(function, Denoiser):
        paired_denoiser = copy(function)
        paired_denoiser.is_complex = True
        return paired_denoiser
    raise ValueError(
        f"{type(function).__name__} takes real numbers, but Kx is complex. For a real unknown, "
        "give the problem dtype=float; or write the function with __call__ and prox or grad."
    )


class _ComplexNuclear(Prox):
    def __init__(self, real: Nuclear) -> None:
        super().__init__()
        self.real = real

    def _matrix(self, x: ArrayLike) -> Array:
        return np.asarray(np.nan_to_num(as_complex(x)).reshape(self.real.shape) - self.real.centre)

    def __call__(self, x: ArrayLike) -> float:
        return self.real.weight * float(np.linalg.svdvals(self._matrix(x)).sum())

    def minimise(self, x: Array, steps: Array) -> Array:
        left, values, right = np.linalg.svd(self._matrix(x), full_matrices=False)
        shrunk = np.maximum(values - self.real.weight * steps[0], 0)
        return as_pairs(left * shrunk @ right + self.real.centre)


def with_complex_input(function: Any) -> Any:
    """Wrap a stranger's function under its own name, so that it gets and gives complex arrays."""

    def adapted(method: str) -> Any:
        def call(_: object, x: Array, *step: float) -> Any:
            answer = getattr(function, method)(as_complex(x), *step)
            return answer if method == "__call__" else as_pairs(answer)

        return call

    methods = {
        name: adapted(name) for name in ("__call__", "prox", "grad") if hasattr(function, name)
    }
    return type(type(function).__name__, (), methods)()
