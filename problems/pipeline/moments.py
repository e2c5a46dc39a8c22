"""Weighted second moments, which add over samples and determine most local models."""

import numpy as np

from proxfuse import Array, compiled

#: Smaller weights are skipped, since most samples concern one component only.
NEGLIGIBLE = 1e-7


@compiled
def weighted_moments(rows: Array, weights: Array) -> Array:
    """Return Σ w·[z, 1]·[z, 1]ᵀ over the rows z, for each row w of ``weights``."""
    width = rows.shape[1]
    moments = np.zeros((len(weights), width + 1, width + 1))
    for k in range(len(weights)):
        for i in range(len(rows)):
            if weights[k, i] > NEGLIGIBLE:
                for a in range(width):
                    factor = weights[k, i] * rows[i, a]
                    for b in range(a + 1):
                        moments[k, a, b] += factor * rows[i, b]
                    moments[k, width, a] += factor
                moments[k, width, width] += weights[k, i]
        for a in range(width + 1):
            for b in range(a):
                moments[k, b, a] = moments[k, a, b]
    return moments
