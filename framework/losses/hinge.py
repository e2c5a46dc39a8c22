"""The loss of the support vector machine."""

import numpy as np
from numpy.typing import ArrayLike

from ..operators.foreign import OperatorLike
from ..prox.misfits import Misfit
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
        data = Misfit(y, weight)
        labels = signs(data.targets).reshape(data.shape).astype(data.dtype)
        slopes = (-data.weights * labels.ravel()).reshape(data.shape)
        super().__init__(PiecewiseLinear(np.minimum(slopes, 0), np.maximum(slopes, 0), labels), A)
