"""Moving data to order one, so that no estimator depends on its units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from proxfuse import Array

#: A variance below this share of the total is rounding error.
ROUNDING = 1e-12
#: A sample is far if it is this many times as far out as the typical one.
FAR = 10.0


@dataclass(frozen=True)
class Scaling:
    """The map X ↦ (X − centre) / scale."""

    centre: Array
    scale: Array

    @classmethod
    def fit(cls, X: Array, *, centre: bool = True, per_column: bool = True) -> Self:
        """Give ``X`` unit root mean square, column by column or as a whole, ignoring NaN.

        A column that is constant up to rounding maps to zero.
        """
        middle = np.nanmean(X, axis=0, dtype=np.float64) if centre else np.zeros(X.shape[1:])
        axis = 0 if per_column else None
        peak = np.nanmax(np.abs(X), axis=axis).astype(np.float64)
        peak = np.where(peak > 0, peak, 1.0)
        spread = np.sqrt(np.nanmean(((X - middle) / peak) ** 2, axis=axis))
        constant = spread < 16 * np.finfo(np.result_type(X, np.float32)).eps
        return cls(np.asarray(middle), np.asarray(peak * np.where(constant, 1.0, spread)))

    def apply(self, X: Array) -> Array:
        """Map from the user's units."""
        return np.asarray((X - self.centre) / self.scale)

    def undo(self, X: Array) -> Array:
        """Map back to the user's units."""
        return np.asarray(X * self.scale + self.centre)
