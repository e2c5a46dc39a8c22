"""pyproximal's L21, with a step for each group, which lets the penalties adapt."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, flat
from .base import Prox
from .group_l2 import GroupL2


class ColumnL2(Prox):
    """`GroupL2` over the columns of a (height, n) array. A column's entries share their step."""

    flat_faces = False

    def __init__(self, height: int, size: int, weight: float) -> None:
        super().__init__()
        if size % height:
            raise ValueError(f"L21 cannot cut {size} entries into {height} rows of equal length.")
        self.height = height
        self.groups = GroupL2(np.full(size // height, weight))
        self.vanishes = self.groups.vanishes

    def __call__(self, x: ArrayLike) -> float:
        """Return the weighted sum of the columns' norms."""
        return float(self.groups(self._lengths(flat(x))))

    def minimise(self, x: Array, steps: Array) -> Array:
        """Shorten each column as `GroupL2` shortens its length."""
        lengths = self._lengths(x)
        kept = self.groups.minimise(lengths, steps[: len(lengths)])
        kept /= np.maximum(lengths, np.finfo(float).tiny)
        return flat(x.reshape(self.height, -1) * kept)

    def stiffness(self, z: Array, level: float) -> Array:
        """Give each entry the penalty of its column."""
        return np.tile(self.groups.stiffness(self._lengths(z), level), self.height)

    def _lengths(self, x: Array) -> Array:
        columns = x.reshape(self.height, -1)
        return np.asarray(np.sqrt(np.einsum("ij,ij->j", columns, columns)))
