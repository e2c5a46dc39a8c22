"""The sum of squared residuals."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import finite_numbers
from ..operators.foreign import OperatorLike
from ..prox.misfits import SquareMisfit
from .base import DataFit


class LeastSquares(DataFit):
    """Σ weight·|Ax − y|², with no factor ½.

    Parameters
    ----------
    A : operator, matrix, name, dict or None
        As for `Term`. None is the identity.
    y : array_like
        Real or complex. With several columns, A acts on as many columns of x. The masked entries of
        a masked array are left out.
    weight : float or array_like, default 1
        One for all, one for each row of y, or one for each entry.

    Examples
    --------
    >>> loss = LeastSquares([[1.0, 1.0]], [3.0])
    >>> loss([1.0, 0.0]), loss.grad([1.0, 0.0])
    (4.0, array([-4., -4.]))
    """

    def __init__(self, A: OperatorLike, y: ArrayLike, weight: ArrayLike = 1.0) -> None:
        imaginary = None
        if np.iscomplexobj(y):
            y, imaginary = np.real(y), 1j * finite_numbers(np.ma.filled(y, 0), "y").imag.ravel()
        super().__init__(SquareMisfit(y, weight), A, imaginary)
