"""The negative log-likelihood of two classes."""

import numpy as np
from numpy.typing import ArrayLike

from ..operators.foreign import OperatorLike
from ..prox.misfits import LogisticMisfit
from .base import PredictionLoss


class Logistic(PredictionLoss):
    """weight·Σ log(1 + exp(−yᵢ(Ax)ᵢ)) for labels y = ±1.

    Parameters
    ----------
    A : operator, matrix or None
    y : array_like
        Labels −1 and 1, or 0 and 1.
    weight : float, default 1

    Examples
    --------
    >>> round(Logistic(None, [1, 0])([0.0, 0.0]), 3)
    1.386
    """

    def __init__(self, A: OperatorLike, y: ArrayLike, weight: float = 1.0) -> None:
        super().__init__(A, y, weight)
        labels = set(np.unique(self.y).tolist())
        if not (labels <= {-1, 1} or labels <= {0, 1}):
            raise ValueError(f"y must hold −1 and 1, or 0 and 1, but holds {sorted(labels)[:5]}.")
        self.misfit = LogisticMisfit(np.where(self.y > 0, 1.0, -1.0), self.weight)
