"""Compiled simulation of a piecewise-affine model, and its derivatives through time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from proxfuse import Array, Indices, compiled

from ..lags import Lags
from .model import Dynamics

# Derivatives are held for about this many samples at a time, which keeps them in the cache.
_BATCH = 1024


@dataclass(frozen=True)
class Runs:
    """Samples, cut into runs that each start from measured outputs.

    Gaps, validation folds and prediction horizons are all ways to cut: a run of one sample is a
    one-step prediction, and a run as long as the record is a free run.

    Attributes
    ----------
    regressors : ndarray of shape (n_samples, n_regressors + 1)
        The measured φ, with the lagged outputs first, most recent first, and a 1 last.
    outputs : ndarray of shape (n_samples, n_outputs)
    ages : ndarray of shape (n_samples,)
        The number of samples since the run started.
    n_fed : int
        How many leading regressors are lagged outputs, which a run feeds back.
    """

    regressors: Array
    outputs: Array
    ages: Indices
    n_fed: int

    @classmethod
    def of(cls, table: Array, lags: Lags, samples: Indices) -> Self:
        """Make a run of each stretch of consecutive samples of a table."""
        regressors = np.column_stack([lags.regressors(table, samples), np.ones(len(samples))])
        outputs = np.array(table[samples, : len(lags.outputs)], float, order="C")
        return cls(regressors, outputs, ages_of(np.diff(samples, prepend=-2) > 1), lags.n_fed)

    def __len__(self) -> int:
        return len(self.ages)

    def cut(self, horizon: int, phase: int = 0) -> Self:
        """Start afresh every ``horizon`` samples, counted from sample ``phase`` of each run."""
        return replace(self, ages=np.minimum(self.ages, (self.ages - phase) % horizon))

    def batches(self) -> Iterator[Self]:
        """Yield a few whole runs at a time."""
        starts = {edge - int(self.ages[edge]) for edge in range(0, len(self), _BATCH)}
        for start, stop in pairwise([*sorted(starts), len(self)]):
            yield self.part(slice(start, stop))

    def part(self, rows: slice) -> Self:
        """Return the samples of a slice that begins with a run."""
        return type(self)(self.regressors[rows], self.outputs[rows], self.ages[rows], self.n_fed)

    def excited(self, rng: np.random.Generator, length: int, drives: Array) -> Self:
        """Return a run for each drive: a measured state, under the inputs of another time.

        The inputs are multiplied by the drive, about their mean. The times that are drawn depend
        on the number of samples but not on the lags.
        """
        states, inputs = np.repeat(rng.integers(len(self), size=(2, len(drives))), length, axis=1)
        ages, driven = np.tile(np.arange(length), len(drives)), slice(self.n_fed, -1)
        regressors = self.regressors[states]
        regressors[:, driven] = self.regressors[(inputs + ages) % len(self), driven]
        regressors[:, driven] *= np.repeat(drives, length)[:, None]
        return type(self)(regressors, self.outputs[states], ages, self.n_fed)

    def simulate(self, model: Dynamics) -> tuple[Array, Array]:
        """Return the regressors that the model meets, and its outputs."""
        regressors, outputs = self.regressors.copy(), np.empty_like(self.outputs)
        parts = model.laws, model.scores, model.gates, model.gains
        _simulate(*parts, self.ages, self.n_fed, regressors, outputs)
        return regressors, outputs

    def ahead(self, model: Dynamics, horizon: int | None) -> Array:
        """Return each output as predicted ``horizon`` steps before, or from its run's start.

        A prediction that would start from missing outputs starts earlier.
        """
        if horizon is None or horizon > self.ages.max(initial=0):
            return self.simulate(model)[1]
        outputs, is_known = np.empty_like(self.outputs), ~np.isnan(self.regressors).any(axis=1)
        for phase in range(horizon):
            steps = (self.ages - phase) % horizon
            runs = replace(self, ages=ages_of((self.ages == 0) | (steps == 0) & is_known))
            ends = steps == horizon - 1
            outputs[ends] = runs.simulate(model)[1][ends]
        return outputs

    def mean_squares(self, model: Dynamics) -> Array:
        """Return the mean squared error of each simulated output."""
        errors = self.outputs - self.simulate(model)[1]
        return np.asarray(np.einsum("no,no->o", errors, errors) / len(errors))

    def linearised(self, model: Dynamics, directions: Array, trials: Array) -> tuple[Array, Array]:
        """Return the simulated outputs' derivatives, by output, sample and parameter, and errors.

        With y[t] = f(φ[t], θ), they obey dy[t]/dθ = ∂f/∂θ + Σᵢ ∂f/∂y[t−i] · dy[t−i]/dθ. The
        parameters are the laws, each gate's moves along the rows of ``directions``, the gains, and
        the gains that the gates ``trials`` would have. A jump has no derivative by its position, so
        the scores stay.
        """
        regressors, outputs = self.simulate(model)
        heights = regressors @ np.vstack([model.gates, trials]).T
        n_outputs, n_moves = outputs.shape[1], len(model.gates) * len(directions)
        n_parameters = model.laws.size + n_moves + n_outputs * heights.shape[1]
        jacobian = np.zeros((n_outputs, len(self), n_parameters))
        modes: Indices = np.zeros(len(self), np.intp)
        if len(model.scores):
            modes = model.cell_of(regressors[:, :-1])
        geometry = modes, heights, regressors @ directions.T, turning(model, directions)
        parts = model.laws, model.gates, model.gains
        _propagate(*parts, self.ages, self.n_fed, regressors, *geometry, jacobian)
        return jacobian, self.outputs - outputs


def ages_of(starts: Array) -> Indices:
    """Count the samples since the last one that a Boolean mask marks."""
    index = np.arange(len(starts))
    return np.asarray(index - np.maximum.accumulate(index * starts))


def turning(model: Dynamics, directions: Array) -> Array:
    """Return how much each direction lengthens each gate's normal, which a move must undo."""
    return np.asarray(model.gates[:, :-1] @ directions[:, :-1].T)


@compiled
def _simulate(
    laws: Array,
    scores: Array,
    gates: Array,
    gains: Array,
    ages: Array,
    n_fed: int,
    regressors: Array,
    outputs: Array,
) -> None:
    n_outputs, width = laws.shape[1:]
    for t in range(len(ages)):
        for i in range(n_fed if ages[t] > 0 else 0):
            regressors[t, i] = (
                outputs[t - 1, i] if i < n_outputs else regressors[t - 1, i - n_outputs]
            )
        mode, best = 0, -np.inf
        for k in range(len(scores)):
            score = 0.0
            for c in range(width):
                score += scores[k, c] * regressors[t, c]
            if score > best:
                mode, best = k, score
        for i in range(n_outputs):
            total = 0.0
            for c in range(width):
                total += laws[mode, i, c] * regressors[t, c]
            outputs[t, i] = total
        for j in range(len(gates)):
            height = 0.0
            for c in range(width):
                height += gates[j, c] * regressors[t, c]
            for i in range(n_outputs if height > 0 else 0):
                outputs[t, i] += gains[j, i] * height


@compiled
def _propagate(
    laws: Array,
    gates: Array,
    gains: Array,
    ages: Array,
    n_fed: int,
    regressors: Array,
    modes: Array,
    heights: Array,
    moves: Array,
    along: Array,
    jacobian: Array,
) -> None:
    n_outputs, width = laws.shape[1:]
    n_moves, slopes = moves.shape[1], np.empty(n_fed)
    first_gain = laws.size + len(gates) * n_moves
    for t in range(len(ages)):
        for i in range(n_outputs):
            row = jacobian[i, t]
            for c in range(width):
                row[(modes[t] * n_outputs + i) * width + c] = regressors[t, c]
            for c in range(n_fed):
                slopes[c] = laws[modes[t], i, c]
            for j in range(heights.shape[1]):
                row[first_gain + j * n_outputs + i] = max(heights[t, j], 0.0)
            for j in range(len(gates)):
                if heights[t, j] > 0:
                    for c in range(n_moves):
                        move = moves[t, c] - along[j, c] * heights[t, j]
                        row[laws.size + j * n_moves + c] = gains[j, i] * move
                    for c in range(n_fed):
                        slopes[c] += gains[j, i] * gates[j, c]
            for fed in range(min(n_fed, ages[t] * n_outputs)):
                slope, earlier = slopes[fed], jacobian[fed % n_outputs, t - 1 - fed // n_outputs]
                for c in range(len(row)):
                    row[c] += slope * earlier[c]
