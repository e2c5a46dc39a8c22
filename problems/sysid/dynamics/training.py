"""Fitting models to the simulation error of one set of runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from proxfuse import Array

from ..hinges import Hinges
from .growth import add_hinges, parallel_hinges
from .refinement import AnyModel, Objective, Target, refine
from .simulation import Runs

# Short runs show the local dynamics and have few local minima; long ones show what accumulates.
HORIZONS = (4, 32, 1024)
# With fewer runs than this, a model learns their particular initial states.
_FEWEST_RUNS = 4
# Derivatives are held for a whole run at once, so even a free run restarts after this many samples.
_LONGEST_RUN = 8192
# The ridge on the hinges' gains, times the number of samples.
_RIDGE = 30.0
# Each hinge can double the number of modes.
_MAX_HINGES = 10
_SAMPLES_PER_PARAMETER = 4
# Growth stops when two more hinges lower the mean squared error by less than this share.
_WORTHWHILE = 0.04

Adder: TypeAlias = Callable[[Hinges, Objective, Array, int], Hinges]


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
        Decides where the runs are cut.
    """

    runs: Runs
    variables: Array
    is_restricted: bool
    seed: int

    def least_squares(self) -> Hinges:
        """Fit the ARX model."""
        return Hinges.affine(self.runs.regressors, self.runs.outputs)

    def objective(self, horizons: tuple[int, ...] = HORIZONS) -> Objective:
        """Return the mean, over the horizons, of the logarithm of the simulation error."""
        rng, longest = np.random.default_rng(self.seed), max(len(self.runs) // _FEWEST_RUNS, 1)
        cuts = [self.runs.cut(min(h, longest), int(rng.integers(h))) for h in horizons]
        width = self.variables.shape[1]
        directions = self.variables if self.is_restricted else np.eye(width - 1, width)
        targets = tuple(Target(runs, 1 / len(cuts)) for runs in cuts)
        return Objective(targets, directions, _RIDGE / len(self.runs))

    def free_run(self) -> Objective:
        """Return the logarithm of the error in a free run over the whole record."""
        return replace(self.objective(), targets=(Target(self.runs.cut(_LONGEST_RUN)),))

    def refined(self, model: AnyModel) -> AnyModel:
        """Refine a model on short runs, where even an unstable one is finite, and then on all."""
        return refine(refine(model, self.objective(HORIZONS[:-1])), self.objective())

    def grown(self, n_modes: int | None) -> list[Hinges]:
        """Return ever larger hinge models, or one with exactly ``n_modes`` cells."""
        arx = self.least_squares()
        linear = self.refined(arx)
        if n_modes is not None:
            return [self._first(parallel_hinges, arx, linear, n_modes - 1)]
        models = [add_hinges(linear, self.objective(), self._normals(linear), 1)]
        room = self.runs.outputs.size // _SAMPLES_PER_PARAMETER // linear.law.shape[1]
        room -= len(linear.law)
        if room >= 2:
            models.append(self._first(add_hinges, arx, linear, 2))
        for size in range(4, min(_MAX_HINGES, room) + 1, 2):
            # Fresh cuts at each step keep the model from learning one set of initial states.
            objective, last = replace(self, seed=self.seed + size).objective(), models[-1]
            if size == 4 and not objective(last) < objective(linear) - _WORTHWHILE:
                break
            models.append(add_hinges(last, objective, self._normals(last), 2))
            if not objective(models[-1]) < objective(last) - _WORTHWHILE:
                break
        return models

    def _first(self, add: Adder, arx: Hinges, linear: Hinges, count: int) -> Hinges:
        """Place the first hinges by simulation error and by one-step error, and keep the better.

        On clean data one-step errors show a kink most sharply; under output noise they mislead.
        """
        objective = self.objective()
        later = objective.without_turning() if add is parallel_hinges and count > 1 else objective
        sharp = add(arx, self.objective((1,)), self._normals(arx), count)
        options = refine(sharp, later), add(linear, objective, self._normals(linear), count)
        return min(options, key=objective)

    def _normals(self, model: Hinges) -> Array:
        # A hinge along the law's own prediction saturates the output.
        predictions = np.pad(model.law[:, :-1], [(0, 0), (0, 1)])
        return self.variables if self.is_restricted else np.vstack([self.variables, predictions])
