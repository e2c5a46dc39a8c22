"""The pinball loss."""

from numpy.typing import ArrayLike

from ..operators.foreign import OperatorLike
from ..prox.misfits import Misfit
from ..prox.piecewise_linear import PiecewiseLinear
from .base import DataFit


class Quantile(DataFit):
    """Σ weight·max(q·r, (q − 1)·r) with r = y − Ax, which fits the q-th quantile of y.

    Parameters
    ----------
    A, y, weight
        As for `LeastSquares`.
    q : float, default 0.5
        Between 0 and 1.

    Examples
    --------
    >>> Quantile(None, [1.0, -1.0], q=0.75)([0.0, 1.0])
    1.25
    """

    def __init__(
        self, A: OperatorLike, y: ArrayLike, q: float = 0.5, weight: ArrayLike = 1.0
    ) -> None:
        if not 0 < q < 1:
            raise ValueError(f"Quantile needs q between 0 and 1, not {q}.")
        data = Misfit(y, weight)
        weights = data.weights.reshape(data.shape if len(data.weights) > 1 else ())
        targets = data.targets.reshape(data.shape).astype(data.dtype)
        super().__init__(PiecewiseLinear(-q * weights, (1 - q) * weights, targets), A)
