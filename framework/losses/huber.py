"""Least squares that outliers cannot dominate."""

from numpy.typing import ArrayLike

from ..operators.foreign import OperatorLike
from ..prox.misfits import HuberMisfit
from .base import PredictionLoss


class Huber(PredictionLoss):
    """weight·Σ h(rᵢ) for r = Ax − y, where h(r) is r² within ±δ and 2δ|r| − δ² beyond.

    Parameters
    ----------
    A, y
        As for `LeastSquares`.
    delta : float, default 1
        The residual, in the units of y, from which the loss grows only linearly.
    weight : float, default 1

    Examples
    --------
    >>> Huber(None, [0.0, 0.0])([0.5, 10.0])
    19.25
    """

    def __init__(
        self, A: OperatorLike, y: ArrayLike, delta: float = 1.0, weight: float = 1.0
    ) -> None:
        super().__init__(A, y, weight)
        if not delta > 0:
            raise ValueError(f"delta must be positive, not {delta}.")
        self.misfit = HuberMisfit(self.y, self.weight, float(delta))
