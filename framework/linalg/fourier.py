"""Inverting Σ wᵢKᵢᵀKᵢ by fast transforms, where each Kᵢ is a convolution on a grid.

The Fourier transform diagonalises periodic convolutions, and the cosine transform symmetric ones
with reflecting edges, differences among them. Other edges change the matrix only near the border,
which a factor or conjugate gradients make up for.
"""

from collections.abc import Sequence
from functools import partial, reduce
from operator import add
from typing import Any, Self

import numpy as np
from scipy import fft

from ..arrays import Array, flat, norm
from ..operators.base import Operator, largest_eigenvalue
from ..operators.matrix import Sparse
from .blocks import RIDGE
from .systems import Inverse, Part, conjugate_gradients, times

# Below this size, or with stencils this short, a factorisation is faster, since it allows a
# penalty for each row.
_LEAST_SIZE, _SHORT_STENCIL = 1000, 8
# If the transform's matrix must grow by more than this to lie above M, CG is faster.
_MAX_FACTOR = 2.0
_ROUNDING = 1e-9


class Fourier:
    """The eigenvalues of each KᵀK, in the basis that fits these operators best."""

    def __init__(self, operators: Sequence[Operator], kernels: Sequence[Array]) -> None:
        self.shape, probe = kernels[0].shape, np.random.default_rng(0).normal(size=kernels[0].size)
        images = [operator.gram_times(np.ones(1), probe) for operator in operators]
        options = []
        for self.is_periodic in (False, True):
            symbols = [np.maximum(self._symbol(kernel), 0) for kernel in kernels]
            pairs = zip(symbols, images, strict=True)
            misfit = sum(norm(self._filter(s, probe) - image) / norm(image) for s, image in pairs)
            options.append((misfit, self.is_periodic, symbols))
        misfit, self.is_periodic, self.symbols = min(options, key=lambda option: option[0])
        self.is_exact = misfit < _ROUNDING

    @classmethod
    def of(cls, operators: Sequence[Operator], shape: Any) -> Self | None:
        """Return None unless the operators are convolutions on x's shape, and one of them is wide.

        A convolution's KᵀK responds alike to an impulse at the centre and to ones near it.
        """
        if not isinstance(shape, tuple) or not any(map(_is_wide, operators)):
            return None
        if not _LEAST_SIZE <= np.prod(shape) == operators[0].shape[1]:
            return None
        rng, axes, kernels = np.random.default_rng(0), tuple(range(len(shape))), []
        centre = np.array(shape) // 2
        shifts = rng.integers(-(centre // 4), centre // 4 + 1, (8, len(shape)))
        for operator in operators:
            impulse = np.zeros(shape)
            impulse[tuple(centre)] = 1
            kernel = operator.gram_times(np.ones(1), impulse.ravel()).reshape(shape)
            impulses, expected = (
                sum(np.roll(a, s, axes) for s in shifts) for a in (impulse, kernel)
            )
            found = operator.gram_times(np.ones(1), flat(impulses))
            if not norm(found - flat(expected)) < 1e-6 * norm(found):
                return None
            kernels.append(np.roll(kernel, -centre, axes))
        return cls(operators, kernels)

    def invert(self, parts: Sequence[Part]) -> Inverse:
        """Invert M or a matrix just above it. The parts have these operators, in their order."""
        symbol = reduce(add, (w.max() * s for (_, w), s in zip(parts, self.symbols, strict=True)))
        symbol += RIDGE * symbol.max()
        if self.is_exact and all(len(weights) == 1 for _, weights in parts):
            return partial(self._filter, 1 / symbol)

        whiten, size = partial(self._filter, symbol**-0.5), parts[0][0].shape[1]
        factor = largest_eigenvalue(lambda x: whiten(times(parts, whiten(x))), size)
        if factor > _MAX_FACTOR:
            return conjugate_gradients(
                partial(times, parts), partial(self._filter, 1 / symbol), size
            )
        return partial(self._filter, 1 / (factor * symbol))

    def _symbol(self, kernel: Array) -> Array:
        """Return the kernel's frequency response, at the transform's own frequencies."""
        if self.is_periodic:
            return np.asarray(fft.rfftn(kernel).real)
        for axis, length in enumerate(self.shape):
            half = length - length // 2
            padded = np.insert(kernel, [half] * length, 0, axis)
            kernel = fft.rfft(padded, axis=axis).real.take(range(length), axis)
        return kernel

    def _filter(self, gains: Array, x: Array) -> Array:
        if self.is_periodic:
            return flat(fft.irfftn(gains * fft.rfftn(x.reshape(self.shape)), self.shape))
        return flat(fft.idctn(gains * fft.dctn(x.reshape(self.shape)), overwrite_x=True))


def _is_wide(operator: Operator) -> bool:
    if isinstance(operator, Sparse):
        return bool(operator.matrix.nnz > _SHORT_STENCIL * operator.n_rows)
    return operator.block_size == np.inf
