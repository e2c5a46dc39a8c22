"""Plug-and-play: a denoiser in the place of a prox."""

from collections.abc import Callable
from copy import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, as_complex, as_pairs, flat
from .base import Prox


class Denoiser(Prox):
    """A denoiser D that stands in for a prox, as in plug-and-play ADMM.

    ``Term(Denoiser(D), weight=ρ)`` asks for a point with x = D(x − ∇loss(x) / ρ), so a larger
    weight trusts the denoiser more. D need not be the prox of any function. It adds nothing to the
    objective, and ``converged`` means that the equation holds.

    Parameters
    ----------
    denoise : callable
        Takes an array in the shape of Kx and returns one of the same size.

    Examples
    --------
    >>> from scipy.ndimage import median_filter
    >>> Denoiser(lambda x: median_filter(x, 3)).prox([1.0, 9.0, 1.0, 1.0], 1.0)
    array([1., 1., 1., 1.])
    """

    convex = False

    def __init__(self, denoise: Callable[[Array], ArrayLike]) -> None:
        super().__init__()
        if not callable(denoise):
            raise TypeError(f"Denoiser takes a function of one array, not {denoise!r}.")
        self.denoise, self.is_complex = denoise, False
        self.shape: tuple[int, ...] | None = None

    def for_shape(self, shape: tuple[int, ...]) -> Self:
        """Remember the shape to give the denoiser."""
        fitted = copy(self)
        fitted.shape = self.shape or shape
        return fitted

    def __call__(self, x: ArrayLike) -> float:
        """Return zero."""
        return 0.0

    def minimise(self, x: Array, steps: Array) -> Array:
        """Denoise a copy, whatever the step."""
        given = as_complex(x) if self.is_complex else x
        clean = self.denoise(given.reshape(self.shape or -1).copy())
        if np.size(clean) != given.size:
            raise ValueError(f"The denoiser returns {np.size(clean)} entries for {given.size}.")
        return as_pairs(clean) if self.is_complex else flat(clean)

    def stiffness(self, z: Array, level: float) -> Array:
        """Return one at any level, since the answer depends on the penalty: ρ is the weight."""
        return np.ones(1)
