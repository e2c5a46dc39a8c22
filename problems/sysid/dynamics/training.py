"""Fitting models to the simulation error of one set of runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from proxfuse import Array, Indices

from ..hinges import Hinges
from .growth import add_hinges, parallel_hinges
from .refinement import AnyModel, Objective, Target, refine
from .replays import held, replays
from .simulation import Model, Runs
from .stability import stabilised

# Short runs show the local dynamics and have few local minima; long ones show what accumulates.
HORIZONS = (4, 32, 1024)
# With fewer runs than this, a model learns their particular initial states.
_FEWEST_RUNS = 4
# Derivatives are held for a whole run at once, so even a free run restarts after this many samples.
FREE_RUN = 8192
# The ridge on the hinges' gains, times the number of samples.
_RIDGE = 30.0
# The anchor's runs: their length and the factors on their inputs. It weighs as much as this many
# samples, but no more than this share of the record.
_ANCHOR_LENGTH, _ANCHOR_DRIVES = 48, np.linspace(1, 2, 24) * np.resize([1, -1], 24)
_ANCHOR_SAMPLES, _ANCHOR_SHARE = 100, 0.2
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
        lengths = [
            (h, 0) if h == FREE_RUN else (min(h, longest), rng.integers(h)) for h in horizons
        ]
        cuts = [self.runs.cut(length, int(phase)) for length, phase in lengths]
        width = self.variables.shape[1]
        directions = self.variables if self.is_restricted else np.eye(width - 1, width)
        targets = tuple(Target(runs, 1 / len(cuts)) for runs in cuts)
        return Objective(targets, directions, _RIDGE / len(self.runs))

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
        model = refine(stable(self.least_squares()), self.objective(HORIZONS[:-1]), project=stable)
        return refine(model, self.objective((*HORIZONS, FREE_RUN)), project=stable)

    def anchored(self, linear: Hinges) -> Objective:
        """Return the objective, plus a weak pull towards ``linear`` under other, stronger inputs.

        The record says nothing of what hinges do elsewhere, where they would often run away.
        """
        objective, runs = self.objective(HORIZONS[1:]), self._replays()
        weight = min(_ANCHOR_SAMPLES / len(self.runs), _ANCHOR_SHARE)
        # The model may depart freely from the linear one by as much as the plant does.
        floor = np.fmin(objective.targets[-1].spread(linear), 1)
        anchor = Target(replace(runs, outputs=runs.simulate(linear)[1]), weight, floor)
        return replace(objective, targets=(*objective.targets, anchor))

    def reach(self, model: Model) -> float:
        """Return how many times as far as an ARX model the outputs go in strong step tests."""
        steps = held(self._replays(), self.signals)
        arx = stabilised(self.least_squares(), self.runs.n_fed)
        own, usual = (np.sqrt(np.mean(steps.simulate(m)[1] ** 2)) for m in (model, arx))
        return float(own / max(usual, 1))

    def grown(self, n_modes: int | None) -> list[Hinges]:
        """Return ever larger hinge models, or one with exactly ``n_modes`` cells."""
        arx, linear = self.least_squares(), self.linear()
        if n_modes is not None:
            return [self._first(parallel_hinges, arx, linear, n_modes - 1)]
        models = [add_hinges(linear, self.anchored(linear), self._normals(linear), 1)]
        room = self.runs.outputs.size // _SAMPLES_PER_PARAMETER // linear.law.shape[1]
        room -= len(linear.law)
        if room >= 2:
            models.append(self._first(add_hinges, arx, linear, 2))
        for size in range(4, min(_MAX_HINGES, room) + 1, 2):
            # Fresh cuts at each step keep the model from learning one set of initial states.
            objective, last = replace(self, seed=self.seed + size).anchored(linear), models[-1]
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
        objective = self.anchored(linear)
        later = objective.without_turning() if add is parallel_hinges and count > 1 else objective
        sharp = add(arx, self.objective((1,)), self._normals(arx), count)
        options = refine(sharp, later), add(linear, objective, self._normals(linear), count)
        return min(options, key=objective)

    def _replays(self) -> Runs:
        return replays(self.runs, _ANCHOR_LENGTH, _ANCHOR_DRIVES, np.random.default_rng(self.seed))

    def _normals(self, model: Hinges) -> Array:
        # A hinge along the law's own prediction saturates the output.
        predictions = np.pad(model.law[:, :-1], [(0, 0), (0, 1)])
        return self.variables if self.is_restricted else np.vstack([self.variables, predictions])
