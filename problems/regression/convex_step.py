"""The convex step of `PWARegressor`: the groups that (20) fuses along a path of λ."""

import numpy as np

from proxfuse import Array, Engine, Indices, knn_graph

from ..models.grams import group_grams, least_squares
from ..models.samples import Samples
from ..pipeline.fusion import FusionPath, fusion_path

_NEIGHBOURS = 6


def fused_groupings(
    samples: Samples, lam: float | None, reweight: int, solver: Engine | None, units: Array
) -> tuple[FusionPath, Indices]:
    """Solve (20) at ``lam``, or along a path. Return the path and a row of labels for each λ.

    The path's residuals are root mean square errors, with the outputs multiplied by ``units``.
    """
    problem = samples.model.spec(samples.rows, knn_graph(samples.switches[:, :-1], _NEIGHBOURS))
    lams, groupings = fusion_path(problem, lam, solver=solver, reweight=reweight)
    residuals = [np.hypot.reduce(_refitted_errors(samples, labels) * units) for labels in groupings]
    path = FusionPath(lams, groupings.max(axis=1) + 1, np.array(residuals) / np.sqrt(len(units)))
    return path, groupings


def _refitted_errors(samples: Samples, labels: Indices) -> Array:
    grams = group_grams(samples.rows, samples.n_regressors, labels, int(labels.max()) + 1)
    squares = least_squares(grams)[1]
    return np.asarray(np.sqrt(np.maximum(squares, 0).sum(axis=0) / len(samples)))
