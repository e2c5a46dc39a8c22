"""The convex step of both regressors: the groups that (20) fuses along a λ path."""

from dataclasses import replace

import numpy as np

from proxfuse import Array, Graph, Huber, Indices, Problem, Rowwise, solve

from ..models.grams import group_grams, least_squares
from ..models.samples import Samples
from ..pipeline.fusion import FusionPath, fusing_lam, fusion_path
from ..specs.pwa import pwa_problem

# Reweighting measures the jumps at this share of the λ that fuses everything.
_PILOT = 0.03


def fused_groupings(
    samples: Samples, graph: Graph, lam: float | None, reweight: int, units: Array, tol: float
) -> tuple[FusionPath, Indices]:
    """Solve (20) at ``lam``, or along a path. Return the path and a row of labels for each λ.

    Each of ``reweight`` rounds first divides every edge's weight by 1 + (its jump / the mean jump),
    as in reweighted ℓ1 minimisation. The path's residuals are root
    mean square errors, with the outputs multiplied by ``units``.
    """
    problem = _problem(samples, graph)
    for _ in range(reweight):
        pilot = _PILOT * fusing_lam(problem) if lam is None else lam
        laws = solve(problem.scaled(pilot), tol=tol).x.reshape(len(samples), -1)
        jumps = np.linalg.norm(laws[graph.edges[:, 0]] - laws[graph.edges[:, 1]], axis=1)
        weights = graph.weights / (1 + jumps / (jumps.mean() or 1))
        problem = _problem(samples, graph.with_weights(weights))
    lams, groupings = fusion_path(problem, lam, tol=tol)
    residuals = [np.hypot.reduce(_refitted_errors(samples, labels) * units) for labels in groupings]
    path = FusionPath(lams, groupings.max(axis=1) + 1, np.array(residuals) / np.sqrt(len(units)))
    return path, groupings


def _problem(samples: Samples, graph: Graph) -> Problem:
    problem = pwa_problem(samples.regressors[:, :-1], samples.outputs, graph, 1.0)
    if samples.robust:
        return replace(problem, loss=Huber(Rowwise(samples.regressors), samples.outputs))
    return problem


def _refitted_errors(samples: Samples, labels: Indices) -> Array:
    grams = group_grams(samples.rows, samples.n_regressors, labels, int(labels.max()) + 1)
    squares = least_squares(grams)[1]
    return np.asarray(np.sqrt(np.maximum(squares, 0).sum(axis=0) / len(samples)))
