"""Fitting models to the simulation error of one set of runs."""

from dataclasses import dataclass, replace

import numpy as np

from proxfuse import Array

from .growth import add_hinges, parallel_hinges
from .hinges import Hinges
from .refinement import AnyModel, Objective, Target, linearise, refine
from .simulation import Runs

# Short runs show the local dynamics and have few local minima; long ones show what accumulates.
HORIZONS = (4, 32, 256)
# With fewer runs than this, a model learns their particular initial states.
_FEWEST_RUNS = 4
# The ridge on the hinges' gains, times the number of samples.
_RIDGE = 30.0
# An anchored model's ridge grows with the linear model's sensitivity to its coefficients.
_RIDGE_PER_SENSITIVITY = 3.0
_ANCHOR_WEIGHT = 1.0
# Surrogate inputs are this much larger than the measured ones, so as to reach past the data.
_OVERDRIVE = 1.4
_MAX_HINGES = 10
_SAMPLES_PER_PARAMETER = 4
# Growth stops when two more hinges lower the mean squared error by less than this share.
_WORTHWHILE = 0.04


@dataclass(frozen=True)
class Trainer:
    """Fits models to ``runs``.

    Attributes
    ----------
    runs : Runs
    variables : ndarray of shape (n_variables, n_regressors + 1)
        Combinations of the regressors that a boundary may start from.
    is_restricted : bool
        Whether boundaries must stay within the span of ``variables``.
    seed : int
        Decides where runs are cut, and the surrogate inputs.
    """

    runs: Runs
    variables: Array
    is_restricted: bool
    seed: int

    def least_squares(self) -> Hinges:
        """Fit the ARX model."""
        return Hinges.affine(self.runs.regressors, self.runs.outputs)

    def objective(self, horizons: tuple[int, ...] | None = None) -> Objective:
        """Return the mean, over the horizons, of the logarithm of the simulation error."""
        horizons = horizons or HORIZONS
        targets = tuple(Target(self._cut(self.runs, h), 1 / len(horizons)) for h in horizons)
        width = self.variables.shape[1]
        directions = self.variables if self.is_restricted else np.eye(width - 1, width)
        return Objective(targets, directions, _RIDGE / len(self.runs))

    def refined(self, model: AnyModel) -> AnyModel:
        """Refine a model on short runs, where even an unstable one is finite, and then on all."""
        return refine(refine(model, self.objective(HORIZONS[:2])), self.objective())

    def surrogate(self, overdrive: float) -> Runs:
        """Return runs from the measured states under the inputs of another time, scaled."""
        shift = int(np.random.default_rng(self.seed).uniform(0.1, 0.9) * len(self.runs))
        regressors = self.runs.regressors.copy()
        inputs = regressors[:, self.runs.n_fed : -1]
        inputs[:] = overdrive * np.roll(inputs, shift, axis=0)
        return self._cut(replace(self.runs, regressors=regressors), HORIZONS[-1])

    @np.errstate(all="ignore")
    def anchored(self, linear: Hinges) -> Objective:
        """Return an objective that also keeps a model near ``linear`` where there is no data.

        On surrogate inputs, the model is drawn to the response of ``linear``, clipped to the range
        of the measured outputs.
        """
        objective, surrogate = self.objective(), self.surrogate(_OVERDRIVE)
        measured, longest = self.runs.outputs, objective.targets[-1]
        response = np.clip(surrogate.simulate(linear)[1], measured.min(0), measured.max(0))
        anchor = Target(
            replace(surrogate, outputs=response), _ANCHOR_WEIGHT, longest.spread(linear)
        )
        sensitivity = np.mean(linearise(linear, longest.runs)[0] ** 2) * measured.shape[1]
        ridge = objective.ridge + _RIDGE_PER_SENSITIVITY * sensitivity / len(self.runs)
        return replace(objective, targets=(*objective.targets, anchor), ridge=ridge)

    def grown(self, linear: Hinges, is_anchored: bool, n_modes: int | None) -> list[Hinges]:
        """Return ever larger hinge models, or one with exactly ``n_modes`` cells."""

        def objective_for(step: int) -> Objective:
            # Fresh cuts and surrogates at each step keep the model from learning one of them.
            trainer = replace(self, seed=self.seed + step)
            return trainer.anchored(linear) if is_anchored else trainer.objective()

        if n_modes is not None:
            return [parallel_hinges(linear, objective_for(0), self._normals(linear), n_modes - 1)]
        models = [add_hinges(linear, objective_for(0), self._normals(linear), 1)]
        room = (self.runs.outputs.size // _SAMPLES_PER_PARAMETER) // linear.law.shape[1]
        model = linear
        for size in range(2, min(_MAX_HINGES, room - len(linear.law)) + 1, 2):
            objective = objective_for(size)
            before, model = objective(model), add_hinges(model, objective, self._normals(model), 2)
            models.append(model)
            if not objective(model) < before - _WORTHWHILE:
                break
        return models

    def _normals(self, model: Hinges) -> Array:
        # A hinge along the law's own prediction saturates the output.
        predictions = np.pad(model.law[:, :-1], [(0, 0), (0, 1)])
        return self.variables if self.is_restricted else np.vstack([self.variables, predictions])

    def _cut(self, runs: Runs, horizon: int) -> Runs:
        phase = int(np.random.default_rng([self.seed, horizon]).integers(horizon))
        return runs.cut(max(min(horizon, len(self.runs) // _FEWEST_RUNS), 1), phase)
