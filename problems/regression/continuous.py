"""The continuous map of `PWARegressor`: as many hinges as the data pays for."""

from typing import NamedTuple

import numpy as np

from proxfuse import Array, Indices

from ..models.hinges import Hinges, hinge_heights
from ..sysid.dynamics.growth import fit_hinges
from .candidates import BOUNDARY_PRICE
from .grams import single_law, student_misfit, student_weights

# With several switching features, each hinge may double the number of regions.
_MAX_HINGES = 8
# Hinges are placed on at most this many samples. Their gains are then fitted to all.
_SEARCH_SIZE = 10_000
# Hinges are placed to about this precision, so smaller errors are no reason for more of them.
_LEAST_VARIANCE = 1e-10
_ROBUST_ROUNDS = 3


class _Fit(NamedTuple):
    model: Hinges
    variance: Array
    cost: float


def continuous_map(
    X: Array,
    Y: Array,
    switching: Indices,
    n_modes: int | None,
    max_modes: int,
    robust: bool,
    rng: np.random.RandomState,
) -> Hinges:
    """Return the hinge model of scaled data that the information criterion prefers.

    Given ``n_modes``, return the best fit whose samples fall in no more regions than that.
    """
    some = np.sort(rng.permutation(len(X))[:_SEARCH_SIZE])
    inputs, outputs = X[some], Y[some]
    switching = switching[np.ptp(inputs[:, switching], axis=0) > 0]
    limit = n_modes or max_modes
    affordable = (len(some) - X.shape[1] - 1) // (len(switching) + 3)
    n_hinges = min(limit - 1, affordable, limit if len(switching) == 1 else _MAX_HINGES)
    hinge_price = np.log(len(some)) * (Y.shape[1] + BOUNDARY_PRICE * (len(switching) + 1))

    best = _with_best_gains(np.empty((0, X.shape[1] + 1)), inputs, outputs, robust)
    for _ in range((_ROBUST_ROUNDS if robust else 1) if n_hinges > 0 and len(switching) else 0):
        targets = outputs
        if robust:  # Least squares on these targets climbs the likelihood of Student's t.
            errors = outputs - best.model.predict(inputs)
            trust = student_weights(errors, best.variance) / student_weights(
                0 * errors, best.variance
            )
            targets = outputs - (1 - trust[:, None]) * errors
        fits = [
            _with_best_gains(model.gates, inputs, outputs, robust)
            for model in fit_hinges(inputs, targets, n_hinges, switching)
            if _occupied_cells(model, inputs) <= limit
        ]
        price = hinge_price if n_modes is None else 0
        best = min(fits, key=lambda fit: fit.cost + price * len(fit.model.gates))
    return _with_best_gains(best.model.gates, X, Y, robust).model


def _occupied_cells(model: Hinges, X: Array) -> int:
    return len(np.unique(hinge_heights(model.gates, X) > 0, axis=0))


def _with_best_gains(gates: Array, X: Array, Y: Array, robust: bool) -> _Fit:
    """Fit the affine law and the gains of fixed hinges, and score the likelihood."""
    regressors = np.column_stack([hinge_heights(gates, X), X, np.ones(len(X))])
    law, variance = single_law(regressors, Y, robust, _LEAST_VARIANCE)
    errors = Y - regressors @ law
    cost = student_misfit(errors, variance) if robust else len(X) * np.log(variance).sum()
    model = Hinges(np.ascontiguousarray(law[len(gates) :].T), gates, law[: len(gates)])
    return _Fit(model, variance, float(cost))
