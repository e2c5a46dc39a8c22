"""The sum of squared residuals."""

from numpy.typing import ArrayLike

from ..operators.foreign import OperatorLike
from ..operators.identity import Identity
from ..prox.misfits import SquareMisfit
from .base import PredictionLoss


class LeastSquares(PredictionLoss):
    """weight·‖Ax − y‖², with no factor ½.

    Parameters
    ----------
    A : operator, matrix or None
        None is the identity.
    y : array_like
        With several columns, A acts on as many columns of x.
    weight : float, default 1

    Examples
    --------
    >>> loss = LeastSquares([[1.0, 1.0]], [3.0])
    >>> loss([1.0, 0.0]), loss.grad([1.0, 0.0])
    (4.0, array([-4., -4.]))
    """

    is_quadratic = True

    def __init__(self, A: OperatorLike, y: ArrayLike, weight: float = 1.0) -> None:
        super().__init__(A, y, weight)
        self.misfit = SquareMisfit(self.y, self.weight)
        self.strong_convexity = 2 * self.weight * isinstance(self.operator, Identity)
