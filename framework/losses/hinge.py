"""The loss of the support vector machine."""

import numpy as np
from numpy.typing import ArrayLike

from ..operators.foreign import OperatorLike
from ..prox.misfits import targets_and_weights
from ..prox.piecewise_linear import PiecewiseLinear
from .base import DataFit
from .logistic import signs


class Hinge(DataFit):
    """Σ weight·max(0, 1 − yᵢ(Ax)ᵢ) for labels y = ±1.

    Parameters
    ----------
    A, y, weight
        As for `Logistic`.

    Examples
    --------
    >>> Hinge(None, [1, -1])([2.0, 0.5])
    1.5
    """

    def __init__(self, A: OperatorLike, y: ArrayLike, weight: ArrayLike = 1.0) -> None:
        labels, weights = targets_and_weights(y, weight)
        labels = signs(labels)
        slopes = (-weights * labels.ravel()).reshape(labels.shape)
        super().__init__(PiecewiseLinear(np.minimum(slopes, 0), np.maximum(slopes, 0), labels), A)
