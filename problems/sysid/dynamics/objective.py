"""The error of simulated runs as a cost, and its minimisation by Levenberg–Marquardt."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from proxfuse import Array

from ...models.levenberg_marquardt import levenberg_marquardt
from .model import Dynamics
from .runs import Runs, turning

# A mean squared error of scaled outputs below this is rounding.
EXACT = 1e-14
# The laws bear this share of the ridge: enough to settle what a smooth input leaves undetermined.
_LAW_SHARE = 0.03
# Refinement ends when steps lower the mean squared error by less than this share.
_TOLERANCE = 0.01


@dataclass(frozen=True)
class Target:
    """The cost weight · log(mean squared error of the runs), averaged over the outputs."""

    runs: Runs
    weight: float = 1.0
    floor: Array | float = EXACT


@dataclass(frozen=True)
class Objective:
    """The sum of the targets' costs, plus a ridge on the gains and a weaker one on the laws.

    Logarithms put short and long runs, and clean and noisy outputs, on one footing.

    Attributes
    ----------
    targets : tuple of Target
    directions : ndarray of shape (n_directions, n_regressors + 1)
        Hinges may move within the span of these rows.
    ridge : float
    """

    targets: tuple[Target, ...]
    directions: Array
    ridge: float

    @np.errstate(all="ignore")
    def __call__(self, model: Dynamics) -> float:
        """Return the cost, which is infinite if a run diverges."""
        cost = self.ridge * (np.sum(model.gains**2) + _LAW_SHARE * np.sum(model.laws**2))
        for target in self.targets:
            logarithms = np.log(target.runs.mean_squares(model) + target.floor)
            cost += target.weight * logarithms.sum() / len(logarithms)
        return float(cost) if np.isfinite(cost) else np.inf

    @np.errstate(all="ignore")
    def normal_equations(self, model: Dynamics, trials: Array | None = None) -> tuple[Array, Array]:
        """Return the Gauss–Newton curvature and descent, also for the gains of gates on trial."""
        trials = model.gates[:0] if trials is None else trials
        fixed = np.zeros(len(model.gates) * len(self.directions))
        values = [model.laws, fixed, model.gains, np.zeros(len(trials) * model.laws.shape[1])]
        ridge = self.ridge * np.repeat([_LAW_SHARE, 0, 1, 1], [part.size for part in values])
        curvature, descent = np.diag(ridge), -ridge * np.concatenate(values, axis=None)
        for target in self.targets:
            grams = moments = squares = np.zeros(1)
            for batch in target.runs.batches():
                jacobian, errors = batch.linearised(model, self.directions, trials)
                grams = grams + jacobian.mT @ jacobian
                moments = moments + (errors.T[:, None] @ jacobian)[:, 0]
                squares = squares + np.einsum("no,no->o", errors, errors)
            weights = target.weight / (squares + len(target.runs) * target.floor) / len(squares)
            curvature += np.einsum("o,opq->pq", weights, grams)
            descent += weights @ moments
        return curvature, descent

    def moved(self, model: Dynamics, step: Array) -> Dynamics:
        """Add a step to the parameters, and bring the gates' normals back to unit length."""
        first, last = model.laws.size, len(step) - model.gains.size
        laws = model.laws + step[:first].reshape(model.laws.shape)
        moves = step[first:last].reshape(-1, len(self.directions))
        lengthening = np.sum(moves * turning(model, self.directions), axis=1, keepdims=True)
        gates = (1 - lengthening) * model.gates + moves @ self.directions
        lengths = np.linalg.norm(gates[:, :-1], axis=1, keepdims=True)
        gains = model.gains + step[last:].reshape(model.gains.shape)
        return Dynamics(laws, model.scores, gates / lengths, gains * lengths)

    def refined(
        self,
        model: Dynamics,
        max_iter: int = 20,
        tol: float = _TOLERANCE,
        project: Callable[[Dynamics], Dynamics] = lambda model: model,
    ) -> Dynamics:
        """Lower the cost from ``model``, projecting after each step."""

        def linearise(start: Dynamics) -> tuple[Array, Array, Callable[[Array], Dynamics]]:
            return *self.normal_equations(start), lambda step: project(self.moved(start, step))

        return levenberg_marquardt(model, self, linearise, tol, max_iter)
