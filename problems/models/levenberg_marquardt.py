"""The Levenberg–Marquardt method, for models that know how to take a step."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from proxfuse import Array

Model = TypeVar("Model")

# The damping is a multiple of the curvature's diagonal. Above the last value no step helps.
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-4, 1e-13, 1e3
# A parameter with less than this share of the mean curvature is damped as if it had that much.
_FLATTEST = 1e-6


def levenberg_marquardt(
    model: Model,
    cost: Callable[[Model], float],
    linearise: Callable[[Model], tuple[Array, Array, Callable[[Array], Model]]],
    tol: float,
    max_iter: int = 20,
) -> Model:
    """Lower ``cost`` by damped Gauss–Newton steps, until two in a row gain less than ``tol``.

    ``linearise(model)`` returns JᵀJ, Jᵀe and a function from a step to the model that it leads to.
    """
    value, damping, stalls = cost(model), _FIRST_DAMPING, 0
    for _ in range(max_iter):
        curvature, descent, moved = linearise(model)
        if not (np.isfinite(curvature).all() and curvature.any()):
            break
        scale = np.diag(curvature.diagonal() + _FLATTEST * curvature.diagonal().mean())
        while True:
            trial = moved(np.linalg.solve(curvature + damping * scale, descent))
            if (trial_value := cost(trial)) < value:
                break
            damping *= 6
            if damping > _MOST_DAMPING:
                return model
        stalls = stalls + 1 if value - trial_value < tol else 0
        model, value, damping = trial, trial_value, max(damping / 5, _LEAST_DAMPING)
        if stalls == 2:
            break
    return model
