"""Standard errors of the modes' coefficients."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from proxfuse import Array

from .refinement import AnyModel, Objective, linearise

# Errors within a stretch may be correlated. Stretches span several runs, within these counts.
_RUNS_PER_STRETCH, _FEWEST_STRETCHES, _MOST_STRETCHES = 2, 12, 200
_BATCH = 4096
# Coefficients are differentiated over this share of a stretch's influence.
_STEP = 1e-2
_RANK_TOLERANCE = 1e-12


@np.errstate(all="ignore")
def standard_errors(
    model: AnyModel, objective: Objective, quantities: Callable[[AnyModel], Array]
) -> Array:
    """Return the standard errors of ``quantities(model)``, where the model minimises ``objective``.

    This is the sandwich estimate, summed over stretches of time: each stretch's gradient moves the
    parameters by a Gauss–Newton step, and the squares of the resulting changes add up. It holds
    for simulation errors and for coloured noise, where the least-squares formula does not.
    """
    centre = quantities(model)
    curvature, _, basis = replace(objective, ridge=0.0).normal_equations(model)
    if not np.isfinite(curvature).all():
        return np.full_like(centre, np.inf)
    scale = np.sqrt(curvature.diagonal() + _RANK_TOLERANCE * curvature.diagonal().max())
    basis = basis / scale[:, None]
    inverse = np.linalg.pinv(curvature / np.outer(scale, scale), _RANK_TOLERANCE, hermitian=True)
    gradients = _gradients_by_stretch(model, objective)
    steps = (gradients - gradients.mean(axis=0)) @ basis.T @ inverse @ basis
    total = np.zeros_like(centre)
    for step in steps:
        total = np.hypot(total, quantities(model.moved(_STEP * step)) - centre)
    return np.asarray(total / _STEP * np.sqrt(len(steps) / (len(steps) - 1)))


def _gradients_by_stretch(model: AnyModel, objective: Objective) -> Array:
    n_samples = len(objective.targets[0].runs)
    horizon = 1 + int(objective.targets[-1].runs.ages.max())
    count = np.clip(n_samples // (_RUNS_PER_STRETCH * horizon), _FEWEST_STRETCHES, _MOST_STRETCHES)
    gradients = np.zeros((min(count, n_samples), model.rows.size + model.gains.size))
    for target in objective.targets:
        spread, done = target.spread(model), 0
        weights = target.weight / (spread * len(spread) * n_samples)
        for batch in target.runs.batches(_BATCH):
            jacobian, errors = linearise(model, batch)
            stretches = (done + np.arange(len(batch))) * len(gradients) // n_samples
            own, starts = np.unique(stretches, return_index=True)
            by_sample = np.einsum("no,nop->np", errors * weights, jacobian)
            gradients[own] += np.add.reduceat(by_sample, starts)
            done += len(batch)
    return gradients
