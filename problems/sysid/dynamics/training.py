"""Fitting models to the simulation error of one set of runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from proxfuse import Array, Indices

from ...models.hinges import Hinges
from .refinement import AnyModel, Objective, Target, refine
from .replays import anchor, step_tests
from .simulation import Model, Runs
from .stability import stabilised
from .switches import Switches

# Short runs show the local dynamics and have few local minima; long ones show what accumulates.
HORIZONS = (4, 32, 1024)
# With fewer runs than this, a model learns their particular initial states.
_FEWEST_RUNS = 4
# Derivatives are held for a whole run at once, so even a free run restarts after this many samples.
FREE_RUN = 8192
# A linear model has too few parameters to learn one initial state, and so takes the free run too.
LINEAR_HORIZONS = (*HORIZONS, FREE_RUN)
# The ridge on the hinges' gains, times the number of samples.
_RIDGE = 30.0


@dataclass(frozen=True)
class Trainer:
    """Fits models to ``runs``.

    Attributes
    ----------
    runs : Runs
    signals : ndarray of shape (n_regressors,)
        The signal that each regressor is a lag of.
    variables : ndarray of shape (n_variables, n_regressors + 1)
        Combinations of the regressors that a boundary may start from.
    is_restricted : bool
        Whether boundaries must stay within the span of ``variables``.
    seed : int
        Decides where the runs are cut.
    """

    runs: Runs
    signals: Indices
    variables: Array
    is_restricted: bool
    seed: int

    def least_squares(self) -> Hinges:
        """Fit the ARX model."""
        return Hinges.affine(self.runs.regressors, self.runs.outputs)

    def objective(self, horizons: tuple[int, ...] = HORIZONS) -> Objective:
        """Return the mean, over the horizons, of the logarithm of the simulation error."""
        rng, longest = np.random.default_rng(self.seed), max(len(self.runs) // _FEWEST_RUNS, 1)
        cuts = [
            self.runs.cut(h)
            if h == FREE_RUN
            else self.runs.cut(min(h, longest), int(rng.integers(h)))
            for h in horizons
        ]
        width = self.variables.shape[1]
        directions = self.variables if self.is_restricted else np.eye(width - 1, width)
        targets = tuple(Target(runs, 1 / len(cuts)) for runs in cuts)
        return Objective(targets, directions, _RIDGE / len(self.runs))

    def anchored(self, simpler: Model, horizons: tuple[int, ...] = HORIZONS) -> Objective:
        """Return the objective, plus a weak pull towards ``simpler`` where the record is silent."""
        objective = self.objective(horizons)
        pull = anchor(simpler, objective.targets[-1].runs, self.seed)
        return replace(objective, targets=(*objective.targets, pull))

    def free_run(self) -> Objective:
        """Return the logarithm of the error in a free run over the whole record."""
        return self.objective((FREE_RUN,))

    def refined(self, model: AnyModel) -> AnyModel:
        """Refine a model on short runs, where even an unstable one is finite, and then on all."""
        return refine(refine(model, self.objective(HORIZONS[:-1])), self.objective())

    def linear(self) -> Hinges:
        """Fit a linear model to the simulation error, with no pole outside the unit circle.

        Left free, an unstable pole fits the few long runs of a record, and ruins every other run.
        """
        stable = partial(stabilised, n_fed=self.runs.n_fed)
        arx = stable(self.least_squares())
        model = refine(arx, self.objective(HORIZONS[:-1]), project=stable)
        return refine(model, self.anchored(arx, LINEAR_HORIZONS), project=stable)

    def normals(self, model: Hinges) -> Array:
        """Return the directions along which a new hinge may start."""
        # A hinge along the law's own prediction saturates the output.
        predictions = np.pad(model.law[:, :-1], [(0, 0), (0, 1)])
        return self.variables if self.is_restricted else np.vstack([self.variables, predictions])

    def reaches(self, models: Sequence[Hinges | Switches]) -> list[float]:
        """Return how many times as far as ARX each model goes in step tests; 1 if it is linear."""
        if not any(model.size for model in models):
            return [1.0] * len(models)
        steps = step_tests(self.runs, self.signals, self.seed)

        def extent(model: Model) -> float:
            return float(np.sqrt(np.mean(steps.simulate(model)[1] ** 2)))

        usual = max(extent(stabilised(self.least_squares(), self.runs.n_fed)), 1)
        return [extent(model) / usual if model.size else 1.0 for model in models]
