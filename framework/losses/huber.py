"""Least squares that outliers cannot dominate."""

from numpy.typing import ArrayLike

from ..operators.foreign import OperatorLike
from ..prox.misfits import HuberMisfit
from .base import DataFit


class Huber(DataFit):
    """Σ weight·h(rᵢ) for r = Ax − y, where h(r) is r² within ±δ and 2δ|r| − δ² beyond.

    Parameters
    ----------
    A, y, weight
        As for `LeastSquares`.
    delta : float, default 1
        The residual, in the units of y, from which the loss grows only linearly.

    Examples
    --------
    >>> Huber(None, [0.0, 0.0])([0.5, 10.0])
    19.25
    """

    def __init__(
        self, A: OperatorLike, y: ArrayLike, delta: float = 1.0, weight: ArrayLike = 1.0
    ) -> None:
        super().__init__(HuberMisfit(y, weight, delta), A)
