"""Growing a hinge model: add the hinges that promise most, then refine everything."""

from collections.abc import Sequence

import numpy as np

from proxfuse import Array

from ...models.hinges import Hinges, for_each_output
from .refinement import Objective, Target, refine
from .simulation import Runs

# A new hinge starts at one of these quantiles along its normal.
_KNOTS = np.array([0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97])
# Quantiles, and the ranking of new hinges, need no more samples than this.
_RANKING_SAMPLES = 4096
# Keeps the projections well defined when columns are collinear.
_JITTER = 1e-10
# A static fit has no simulation to stabilise; its ridge only settles ties.
_STATIC_RIDGE = 1e-3
_STATIC_MIXTURES = 8


def add_hinges(model: Hinges, objective: Objective, normals: Array, count: int) -> Hinges:
    """Add one hinge or two, starting along rows of ``normals``, and refine the model.

    Two are chosen jointly, since a step, such as Coulomb friction, needs both to be of any use.
    """
    regressors = objective.targets[0].runs.regressors
    normals = normals[np.any(normals, axis=1)]
    normals = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    positions = normals @ regressors[:: len(regressors) // _RANKING_SAMPLES + 1].T
    gates = np.repeat(normals, len(_KNOTS), axis=0)
    gates[:, -1] = -np.quantile(positions, _KNOTS, axis=1).T.ravel()
    return refine(model.with_gates(_best_gates(model, objective, gates, count)), objective)


@np.errstate(all="ignore")
def _best_gates(model: Hinges, objective: Objective, gates: Array, count: int) -> Array:
    """Rank gates by what a Gauss–Newton step on all parameters, old and new, would gain."""
    n_outputs = len(model.law)
    curvature, descent, _ = objective.normal_equations(
        model, lambda regressors: for_each_output(np.maximum(regressors @ gates.T, 0), n_outputs)
    )
    if not np.isfinite(curvature).all():
        return gates[:count]
    diagonal = curvature.diagonal()
    curvature += _JITTER * np.diag(diagonal + _JITTER * diagonal.mean())
    old, new = slice(-len(gates) * n_outputs), slice(-len(gates) * n_outputs, None)
    explained = np.linalg.solve(curvature[old, old], curvature[old, new])
    unexplained = curvature[new, new] - curvature[new, old] @ explained
    lengths = np.sqrt(np.abs(unexplained.diagonal()))
    z = (descent[new] - descent[old] @ explained) / lengths
    if count == 1:
        return gates[[np.argmax(z**2) // n_outputs]]
    overlap = unexplained / np.outer(lengths, lengths)
    gains = (z[:, None] ** 2 + z**2 - 2 * overlap * np.outer(z, z)) / (1 - overlap**2 + 1e-6)
    np.fill_diagonal(gains, -np.inf)
    return gates[np.array(np.unravel_index(np.argmax(gains), gains.shape)) // n_outputs]


def parallel_hinges(model: Hinges, objective: Objective, normals: Array, count: int) -> Hinges:
    """Add ``count`` hinges along one normal, which make exactly ``count`` + 1 cells."""
    model = add_hinges(model, objective, normals, 1)
    fixed = objective.without_turning()
    while (missing := count - len(model.gates)) > 0:
        model = add_hinges(model, fixed, model.normals[:1], min(missing, 2))
    return model


def fit_hinges(
    X: Array, Y: Array, max_hinges: int, switching: Sequence[int] | Array | None = None
) -> list[Hinges]:
    """Fit models with 0, 1, …, ``max_hinges`` hinges by least squares.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    Y : ndarray of shape (n_samples, n_outputs)
        Both of order one.
    max_hinges : int
    switching : sequence of int, optional
        The columns that the hinges may depend on; by default all.

    Examples
    --------
    >>> X = np.linspace(-2, 2, 41)[:, None]
    >>> fit_hinges(X, np.abs(X - 0.25), 1)[-1].gates.round(3)
    array([[ 1.  , -0.25]])
    """
    runs = Runs.of(X, Y).cut(1)
    axes = np.eye(X.shape[1], X.shape[1] + 1)
    axes = axes if switching is None else axes[np.asarray(switching)]
    weights = np.random.default_rng(0).normal(size=(_STATIC_MIXTURES * (len(axes) > 1), len(axes)))
    normals = np.vstack([axes, weights @ axes])
    objective = Objective((Target(runs),), axes, _STATIC_RIDGE / len(X))
    models = [Hinges.affine(runs.regressors, runs.outputs)]
    for _ in range(max_hinges):
        models.append(add_hinges(models[-1], objective, normals, 1))
    return models
