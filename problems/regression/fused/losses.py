"""The losses that `FusedRegression` takes by name."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from proxfuse import Array, Huber, LeastSquares, Logistic, Poisson, Quantile

from ...models.grams import single_law

# What turns the linear prediction into the mean or quantile of y.
INVERSE_LINKS: dict[str, Callable[[Array], Array]] = {
    "squared": np.asarray,
    "huber": np.asarray,
    "quantile": np.asarray,
    "logistic": expit,
    "poisson": np.exp,
}
# Huber's threshold, in noise deviations, that keeps 95% efficiency under Gaussian noise.
_HUBER = 1.345


class Family(NamedTuple):
    """A loss, made from an operator and ``targets``, and the scale of its gradient at a sample.

    The targets are y less ``centre``, which is zero for a loss with a link.
    """

    loss: Callable[[Any, Array], Any]
    targets: Array
    centre: float
    gradient: float


def family(name: str, regressors: Array, y: Array, quantile: float) -> Family:
    """Return the loss of this name, on the scale of the data."""
    if name == "logistic":
        Logistic(None, y)  # Refuses other labels.
        if np.ptp(y) == 0:
            raise ValueError(f"loss='logistic' needs both classes, but y is always {y[0]:g}.")
        return Family(Logistic, y, 0.0, float(np.std(y > 0)))
    if name == "poisson":
        Poisson(None, y)  # Refuses negative counts.
        if not y.any():
            raise ValueError("loss='poisson' needs a count above zero, but y is always 0.")
        return Family(Poisson, y, 0.0, float(np.sqrt(y.mean())))
    centre = float(np.median(y))
    targets = y - centre
    if name == "quantile":
        gradient = float(np.sqrt(abs(quantile * (1 - quantile))))
        return Family(partial(Quantile, q=quantile), targets, centre, gradient)
    unit = float(np.median(np.abs(targets)) or np.abs(targets).max() or 1)
    variance = single_law(regressors, targets[:, None] / unit, name == "huber", 1e-12)[1]
    noise = unit * float(np.sqrt(variance[0]))
    huber = partial(Huber, delta=_HUBER * noise)
    return Family(huber if name == "huber" else LeastSquares, targets, centre, 2 * noise)
