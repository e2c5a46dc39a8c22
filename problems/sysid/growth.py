"""Greedy growth of a hinge model."""

import numpy as np

from proxfuse import Array

from .hinges import Hinges, for_each_output
from .refinement import normal_equations, refine
from .simulation import Runs

_KNOTS = np.array([0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97])


def candidate_gates(regressors, normals):
    normals = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    knots = np.quantile(normals @ regressors[:: len(regressors) // 1000 + 1].T, _KNOTS, axis=1).T
    gates = np.repeat(normals, len(_KNOTS), axis=0)
    gates[:, -1] = -knots.ravel()
    return gates


@np.errstate(all="ignore")
def best_gates(model, views, gates, directions, ridge, count):
    m = len(model.law)
    extra = lambda phi: for_each_output(np.maximum(phi @ gates.T, 0), m)
    curvature, descent, _ = normal_equations(model, views, directions, ridge, extra)
    if not np.isfinite(curvature).all():
        return gates[:count]
    n = len(descent) - len(gates) * m
    old = curvature[:n, :n] + np.diag(1e-10 * curvature.diagonal()[:n] + 1e-14*curvature.diagonal().mean())
    explained = np.linalg.solve(old, curvature[:n, n:])
    G = curvature[n:, n:] - curvature[n:, :n] @ explained
    g = descent[n:] - descent[:n] @ explained
    d = np.maximum(G.diagonal(), 0) + 1e-9 * curvature.diagonal()[n:] + 1e-300
    z, rho = g / np.sqrt(d), G / np.sqrt(np.outer(d, d))
    if count == 1:
        return gates[[np.argmax(z**2) // m]]
    pair = (z[:, None] ** 2 + z**2 - 2 * rho * np.outer(z, z)) / np.maximum(1 - rho**2, 1e-6)
    np.fill_diagonal(pair, 0)
    return gates[np.array(np.unravel_index(np.argmax(pair), pair.shape)) // m]


def fit_hinges(X: Array, Y: Array, max_hinges: int, switching=None) -> list[Hinges]:
    """Fit models with 0, 1, ... ``max_hinges`` hinges to scaled data."""
    runs = Runs.of(X, Y)
    axes = np.eye(X.shape[1] + 1)[:-1]
    axes = axes if switching is None else axes[switching]
    mixtures = np.random.default_rng(0).normal(size=(8 * (len(axes) > 1), len(axes))) @ axes
    gates = candidate_gates(runs.regressors, np.vstack([axes, mixtures]))
    models = [Hinges.affine(runs.regressors, runs.outputs)]
    ridge = 1e-3 / len(X)
    for _ in range(max_hinges):
        grown = models[-1].with_gates(best_gates(models[-1], [runs], gates, axes, ridge, 1))
        models.append(refine(grown, [runs], axes, ridge))
    return models
