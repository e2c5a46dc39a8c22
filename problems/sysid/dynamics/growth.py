"""Growing a hinge model: add the hinges that promise most, then refine everything."""

import numpy as np

from proxfuse import Array

from ...models.hinges import pair_gains
from .model import Dynamics
from .objective import Objective, Target

# A new hinge starts at one of these quantiles along its normal.
_KNOTS = np.array([0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97])
# Ranking takes time as the square of the normals times the outputs, so a random subset is ranked.
_MOST_TRIALS = 16
# Keeps the projections well defined when columns are collinear.
_JITTER = 1e-10


def add_hinges(
    model: Dynamics, objective: Objective, normals: Array, count: int, rng: np.random.Generator
) -> Dynamics:
    """Add one hinge or two, starting along rows of ``normals``, and refine the model."""
    normals = rng.permutation(normals[normals.any(axis=1)])
    normals = normals[: max(_MOST_TRIALS // model.laws.shape[1], 1)]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    runs = objective.targets[:2][-1].runs  # Runs of medium length are enough to rank by.
    gates = np.repeat(normals, len(_KNOTS), axis=0)
    gates[:, -1] = -np.quantile(normals @ runs.regressors.T, _KNOTS, axis=1).T.ravel()
    ranking = Objective((Target(runs),), objective.directions, objective.ridge)
    return objective.refined(model.with_gates(_best_gates(model, ranking, gates, count)))


@np.errstate(all="ignore")
def _best_gates(model: Dynamics, objective: Objective, gates: Array, count: int) -> Array:
    """Rank gates by what a Gauss–Newton step on all parameters, old and new, would gain."""
    n_outputs = model.laws.shape[1]
    curvature, descent = objective.normal_equations(model, gates)
    if not np.isfinite(curvature).all():
        return gates[:count]
    diagonal = curvature.diagonal()
    curvature += _JITTER * np.diag(diagonal + _JITTER * diagonal.mean())
    old, new = slice(-len(gates) * n_outputs), slice(-len(gates) * n_outputs, None)
    explained = np.linalg.solve(curvature[old, old], curvature[old, new])
    unexplained = curvature[new, new] - curvature[new, old] @ explained
    scores = (descent[new] - descent[old] @ explained)[:, None]
    gains = pair_gains(scores, unexplained, np.sqrt(np.abs(unexplained.diagonal())))[count - 1]
    chosen = np.array(np.unravel_index(np.argmax(gains), gains.shape))
    return np.asarray(gates[chosen // n_outputs])
