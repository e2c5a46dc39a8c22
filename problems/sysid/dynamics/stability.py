"""The poles of a linear law, and how to keep them within the unit circle."""

from dataclasses import replace

import numpy as np

from proxfuse import Array

from ...models.hinges import Hinges


def companion(feedback: Array) -> Array:
    """Return the matrix that advances the lagged outputs, given their coefficients."""
    n_fed = feedback.shape[1]
    return np.vstack([feedback, np.eye(n_fed)])[:n_fed]


def stabilised(model: Hinges, n_fed: int) -> Hinges:
    """Shrink all the law's poles by one factor, until none is outside the unit circle.

    Examples
    --------
    >>> model = Hinges(np.array([[3.0, -2.0, 1.0]]), np.empty((0, 3)), np.empty((0, 1)))
    >>> stabilised(model, 2).law  # The poles were 2 and 1.
    array([[ 1.5, -0.5,  1. ]])
    """
    law = model.law.copy()
    radius = np.abs(np.linalg.eigvals(companion(law[:, :n_fed]))).max(initial=1)
    law[:, :n_fed] /= radius ** (1 + np.arange(n_fed) // len(law))
    return replace(model, law=law)
