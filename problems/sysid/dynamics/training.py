"""Fitting each kind of model to the errors of one set of runs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from proxfuse import Array, Indices

from ...models.partition import PiecewiseAffine
from ...models.samples import prepare
from ...pipeline.labels import memberships_of
from ...regression.discontinuous import polished
from ...regression.estimator import PWARegressor
from ...regression.partition_search import PartitionSearch
from .growth import add_hinges
from .model import Dynamics, radius
from .objective import EXACT, Objective, Target
from .runs import Runs

# Short runs show the local dynamics and have few local minima; long ones show what accumulates.
HORIZONS = (4, 32, 1024)
# Derivatives are held for a whole run at once, so even a free run restarts after this many samples.
FREE_RUN = 8192
# With fewer runs than this, a model learns their particular initial states.
_FEWEST_RUNS = 4
# The ridge on the hinges' gains, times the number of samples.
_RIDGE = 30.0
# The prior is the response to runs of this length, with these factors on the recorded inputs. It
# weighs as much as this many samples.
_PRIOR_LENGTH, _PRIOR_DRIVES = 48, np.linspace(1, 2, 16) * np.resize([1, -1], 16)
_PRIOR_SAMPLES = 150
# Growth stops when two more hinges lower the mean squared error by less than this share.
_WORTHWHILE = 0.02
# Each parameter of a hinge model needs this many samples.
_SAMPLES_PER_PARAMETER = 4


@dataclass(frozen=True)
class Trainer:
    """Fits models to ``runs``.

    Attributes
    ----------
    runs : Runs
    horizons : tuple of int
        The lengths of the runs whose errors count; (1,) is least squares.
    normals : ndarray of shape (n_normals, n_regressors + 1)
        Combinations of the regressors that a new hinge may start along.
    directions : ndarray of shape (n_directions, n_regressors + 1)
        A basis of the boundaries' moves. The last row shifts them.
    rng : Generator
    has_prior : bool
        Whether hinge models are pulled towards the linear one.
    """

    runs: Runs
    horizons: tuple[int, ...]
    normals: Array
    directions: Array
    rng: np.random.Generator
    has_prior: bool = True

    def objective(self, horizons: tuple[int, ...] = ()) -> Objective:
        """Return the mean of the log errors over the horizons, with the runs cut at random."""
        horizons, longest = horizons or self.horizons, max(len(self.runs) // _FEWEST_RUNS, 1)
        cuts = [
            self.runs.cut(h)
            if h == FREE_RUN
            else self.runs.cut(min(h, longest), int(self.rng.integers(h)))
            for h in horizons
        ]
        targets = tuple(Target(runs, 1 / len(cuts)) for runs in cuts)
        return Objective(targets, self.directions, _RIDGE / len(self.runs))

    def with_prior(self, horizons: tuple[int, ...] = ()) -> Objective:
        """Return the objective, plus a weak pull to the linear model under synthetic excitation.

        A record says nothing of other inputs, where a flexible model often runs away. The model may
        depart freely from the linear one by about as much as the plant does.
        """
        objective = self.objective(horizons)
        if self.horizons == (1,) or not self.has_prior:
            return objective
        synthetic = self.runs.excited(self.rng, _PRIOR_LENGTH, _PRIOR_DRIVES)
        synthetic = replace(synthetic, outputs=synthetic.simulate(self.linear)[1])
        floor = np.fmin(objective.targets[-1].runs.mean_squares(self.linear), 1) + EXACT
        prior = Target(synthetic, min(_PRIOR_SAMPLES / len(self.runs), 0.5), floor)
        return replace(objective, targets=(*objective.targets, prior))

    @cached_property
    def arx(self) -> Dynamics:
        """The linear model of least squared one-step error."""
        return Dynamics.of(np.linalg.lstsq(self.runs.regressors, self.runs.outputs)[0].T[None])

    @cached_property
    def linear(self) -> Dynamics:
        """The linear model of least simulation error, with no pole outside the unit circle.

        Left free, an unstable pole fits the few long runs of a record, and ruins every other run.
        """
        if self.horizons == (1,):
            return self.arx
        start = self._stable(self.arx)
        model = self.objective(self.horizons[:-1]).refined(start, project=self._stable)
        return self.objective((*self.horizons, FREE_RUN)).refined(model, project=self._stable)

    def shows_hinges(self) -> bool:
        """Tell whether one hinge or two lower ARX's one-step errors by more than chance would."""
        objective, size = replace(self.objective((1,)), ridge=0.0), self.runs.outputs.size
        # Akaike's penalty for a hinge's parameters, and log N for the choice of its place.
        penalty = len(self.directions) + np.log(size)
        models = [self.arx, *(self._added(self.arx, objective, count) for count in (1, 2))]
        costs = [size / 2 * objective(model) + penalty * model.size for model in models]
        return bool(min(costs) < costs[0])

    def first_hinges(self, count: int) -> Dynamics:
        """Place one hinge or two by simulation error and by one-step error, and keep the better.

        On clean data one-step errors show a kink most sharply; under output noise they mislead.
        """
        objective = self.with_prior()
        sharp = self._added(self.arx, self.objective((1,)), count)
        if self.horizons == (1,):
            return sharp
        options = objective.refined(sharp), self._added(self.linear, objective, count)
        return min(options, key=objective)

    def hinge_path(self, most: int) -> list[Dynamics]:
        """Return models of 2, 4, 6, … hinges, each grown from the last, while more are of use."""
        width, n_outputs = len(self.directions), self.runs.outputs.shape[1]
        most = min(most, self.runs.outputs.size // (_SAMPLES_PER_PARAMETER * width) - n_outputs)
        path, useful = [self.first_hinges(min(max(most, 1), 2))], 1
        # One step may fail by chance, so growth ends after two.
        while path[-1].size < most and len(path) < useful + 2:
            # Fresh cuts at each step keep the model from learning one set of initial states.
            objective = self.with_prior()
            path.append(self._added(path[-1], objective, min(most - path[-1].size, 2)))
            if objective(path[-1]) < objective(path[useful - 1]) - _WORTHWHILE * (
                len(path) - useful
            ):
                useful = len(path)
        return path[:useful]

    def parallel_hinges(self, count: int) -> Dynamics:
        """Place hinges along one normal, so that they make exactly ``count`` + 1 cells."""
        first = self.first_hinges(min(count, 2))
        normal = first.gates[[np.linalg.norm(first.gains, axis=1).argmax()]]
        normal[:, -1] = 0
        along = replace(self, normals=normal, directions=self.directions[-1:])
        model = along.first_hinges(2) if count > 1 else first
        while model.size < count:
            model = along._added(model, along.objective(), min(count - model.size, 2))
        return model

    def switched(self, settings: dict[str, Any]) -> Dynamics:
        """Fit a discontinuous model to the one-step errors, by `PWARegressor`."""
        lift, switch_on = self._features
        regressor = PWARegressor(switch_on=switch_on.tolist(), random_state=0, **settings)
        return self._lifted(regressor.fit(self.runs.regressors @ lift.T, self.runs.outputs).model_)

    def repartitioned(self, start: Dynamics) -> Dynamics:
        """Fit laws and boundaries afresh, by EM from the modes that ``start`` gives the samples."""
        (lift, switch_on), regressors = self._features, self.runs.regressors
        samples, coordinates = prepare(regressors @ lift.T, self.runs.outputs, switch_on, False)
        found = PartitionSearch(samples).refine(memberships_of(start.cell_of(regressors[:, :-1])))
        found = polished(samples, found)
        scaled = coordinates.scaled_map(found.laws.coef, found.gate)
        return self._lifted(scaled.unscaled(coordinates.features, coordinates.outputs))

    def refined(self, model: Dynamics) -> Dynamics:
        """Refine the laws on short runs, where even unstable ones are finite, and then on all."""
        return self.objective().refined(self.objective(self.horizons[:-1]).refined(model))

    @cached_property
    def _features(self) -> tuple[Array, Indices]:
        """Rows that make the regressors and the switching variables, and the numbers of those."""
        turns = self.directions[:-1]
        lift = np.unique(np.vstack([np.eye(turns.shape[1])[:-1], turns]), axis=0)[::-1]
        return lift, np.flatnonzero((lift[:, None] == turns).all(axis=2).any(axis=1))

    def _lifted(self, found: PiecewiseAffine) -> Dynamics:
        """Turn a map of the features into one of the regressors."""
        laws, scores = found.coef @ self._features[0], found.score_coef @ self._features[0]
        laws[..., -1], scores[:, -1] = found.intercept, found.score_intercept
        return Dynamics.of(laws, scores)

    def _added(self, model: Dynamics, objective: Objective, count: int) -> Dynamics:
        normals = self.normals
        if len(self.directions) == self.directions.shape[1]:
            # A hinge along the law's own prediction saturates the output.
            normals = np.vstack([normals, np.pad(model.laws[0, :, :-1], [(0, 0), (0, 1)])])
        return add_hinges(model, objective, normals, count, self.rng)

    def _stable(self, model: Dynamics) -> Dynamics:
        """Shrink all the poles by one factor, until none is outside the unit circle."""
        n_fed, laws = self.runs.n_fed, model.laws.copy()
        laws[..., :n_fed] /= max(radius(laws[0], n_fed), 1) ** (
            1 + np.arange(n_fed) // laws.shape[1]
        )
        return replace(model, laws=laws)
