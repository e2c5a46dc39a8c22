"""Standard errors of the coefficients, and prediction intervals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from proxfuse import Array, Indices, compiled

from .folds import Candidate, Folds
from .model import Dynamics
from .objective import Objective

# Errors within a stretch may be correlated. Stretches span two runs, within these counts.
_FEWEST_STRETCHES, _MOST_STRETCHES = 12, 200
# Coefficients are differentiated over this share of a stretch's influence.
_STEP = 1e-2
_RANK_TOLERANCE = 1e-12
# Held-out errors are tabulated at these horizons and in a free run, and at these levels.
_HORIZONS = (1, 2, 4, 8, 16, 32)
_LEVELS = (*np.linspace(0, 0.95, 20), 0.975, 0.99, 1.0)
# A miss widens the later one-step intervals by about this share.
_RATE = 0.1


@dataclass(frozen=True)
class ErrorQuantiles:
    """Quantiles of the size of held-out errors, by horizon, level and output (cross-conformal)."""

    horizons: Indices
    quantiles: Array

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, folds: Folds, winner: Candidate) -> Self:
        """Pool the errors that each fold's model makes on that fold, in the user's units."""
        held = [folds.runs(winner.structure.lags, fold) for fold in folds.numbers]
        longest = 1 + max(int(runs.ages.max()) for runs in held)
        horizons, quantiles = [*(h for h in _HORIZONS if h < longest), longest], []
        for horizon in horizons:
            pairs = zip(held, winner.models, strict=True)
            errors = np.vstack([runs.outputs - runs.ahead(model, horizon) for runs, model in pairs])
            sizes = np.where(np.isnan(errors), np.inf, np.abs(errors))
            quantiles.append(np.quantile(sizes, _LEVELS, axis=0, method="higher"))
        return cls(np.array(horizons), np.array(quantiles) * folds.scale[: errors.shape[1]])

    def half_widths(self, steps: Indices, level: float) -> Array:
        """Return the half width for each output of predictions so many steps ahead."""
        by_output = [
            [np.interp(level, _LEVELS, row) for row in own]
            for own in self.quantiles.transpose(2, 0, 1)
        ]
        return np.column_stack([np.interp(steps, self.horizons, widths) for widths in by_output])


@compiled
def adapted_widths(widths: Array, errors: Array, horizon: int, level: float) -> Array:
    """Scale the widths by exp(rate·Σ (miss − (1 − level))), over the errors known ``horizon`` ago.

    This is adaptive conformal inference (Gibbs and Candès, 2021). It holds the coverage in the long
    run, also where the noise differs from the training record's.
    """
    widths, rate = widths.copy(), _RATE / np.sqrt(horizon)
    for output in range(widths.shape[1]):
        excess = 0.0
        for t in range(horizon, len(widths)):
            error, width = abs(errors[t - horizon, output]), widths[t - horizon, output]
            if np.isfinite(error):
                excess += (error > width) - (1 - level)
            widths[t, output] *= np.exp(rate * excess)
    return widths


@np.errstate(all="ignore")
def standard_errors(
    model: Dynamics, objective: Objective, quantities: Callable[[Dynamics], Array]
) -> Array:
    """Return the standard errors of ``quantities(model)``, where the model minimises ``objective``.

    This is the sandwich estimate, summed over stretches of time: each stretch's gradient moves the
    parameters by a Gauss–Newton step, and the squares of the resulting changes add up. It holds
    for simulation errors and for coloured noise, where the least-squares formula does not.
    """
    centre = quantities(model)
    curvature, _ = replace(objective, ridge=0.0).normal_equations(model)
    if not np.isfinite(curvature).all():
        return np.full_like(centre, np.inf)
    scale = np.sqrt(curvature.diagonal() + _RANK_TOLERANCE * curvature.diagonal().max())
    inverse = np.linalg.pinv(curvature / np.outer(scale, scale), _RANK_TOLERANCE, hermitian=True)
    gradients = _gradients_by_stretch(model, objective, len(scale))
    steps = ((gradients - gradients.mean(axis=0)) / scale) @ inverse / scale
    total = np.zeros_like(centre)
    for step in steps:
        total = np.hypot(total, quantities(objective.moved(model, _STEP * step)) - centre)
    return np.asarray(total / _STEP * np.sqrt(len(steps) / (len(steps) - 1)))


def _gradients_by_stretch(model: Dynamics, objective: Objective, n_parameters: int) -> Array:
    n_samples = len(objective.targets[0].runs)
    horizon = 1 + int(objective.targets[-1].runs.ages.max())
    count = np.clip(n_samples // (2 * horizon), _FEWEST_STRETCHES, _MOST_STRETCHES)
    gradients = np.zeros((min(count, n_samples), n_parameters))
    for target in objective.targets:
        spread, done = target.runs.mean_squares(model) + target.floor, 0
        weights = target.weight / (spread * len(spread) * n_samples)
        for batch in target.runs.batches():
            jacobian, errors = batch.linearised(model, objective.directions, model.gates[:0])
            stretches = (done + np.arange(len(batch))) * len(gradients) // n_samples
            own, starts = np.unique(stretches, return_index=True)
            by_sample = np.einsum("no,onp->np", errors * weights, jacobian)
            gradients[own] += np.add.reduceat(by_sample, starts)
            done += len(batch)
    return gradients
