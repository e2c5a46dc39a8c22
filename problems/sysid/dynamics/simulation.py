"""Compiled simulation of a piecewise-affine model, and its derivatives through time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Protocol, Self

import numpy as np

from proxfuse import Array, compiled

from ..lags import Lags


class Model(Protocol):
    """The map φ ↦ laws[argmax(scores·φ)]·φ + Σⱼ gains[j]·max(0, gates[j]·φ)."""

    def arrays(self) -> tuple[Array, Array, Array, Array]:
        """Return the laws, scores, gates and gains."""


@dataclass(frozen=True)
class Runs:
    """Consecutive samples, cut into runs that each start from measured outputs.

    Experiments, validation folds and prediction horizons are all ways to cut: a run of one sample
    is a one-step prediction, and a run as long as the record is a free run.

    Attributes
    ----------
    regressors : ndarray of shape (n_samples, n_regressors + 1)
        The measured φ, with the lagged outputs first, most recent first, and a one last.
    outputs : ndarray of shape (n_samples, n_outputs)
    ages : ndarray of shape (n_samples,)
        The number of samples since the run started.
    n_fed : int
        How many leading regressors are lagged outputs, which a run feeds back.
    """

    regressors: Array
    outputs: Array
    ages: Array
    n_fed: int

    @classmethod
    def of(cls, X: Array, Y: Array, n_fed: int = 0) -> Self:
        """Make one run over the rows of ``X`` and ``Y``."""
        regressors = np.ones((len(X), X.shape[1] + 1))
        regressors[:, :-1] = X
        return cls(regressors, np.array(Y, float, order="C"), np.arange(len(X)), n_fed)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Put runs one after another."""
        fields = zip(*((part.regressors, part.outputs, part.ages) for part in parts), strict=True)
        regressors, outputs, ages = map(np.concatenate, fields)
        return cls(regressors, outputs, ages, parts[0].n_fed)

    def __len__(self) -> int:
        return len(self.ages)

    def cut(self, horizon: int, phase: int = 0) -> Self:
        """Start afresh every ``horizon`` samples, counted from sample ``phase`` of each run."""
        return replace(self, ages=np.minimum(self.ages, (self.ages - phase) % horizon))

    def only(self, keep: Array) -> Self:
        """Keep the samples of a Boolean mask, and start a run after each gap."""
        kept = np.flatnonzero(keep)
        index = np.arange(len(kept))
        starts = (self.ages[kept] == 0) | (np.diff(kept, prepend=-2) > 1)
        ages = index - np.maximum.accumulate(index * starts)
        return type(self)(self.regressors[kept], self.outputs[kept], ages, self.n_fed)

    def batches(self, size: int) -> Iterator[Self]:
        """Yield whole runs, about ``size`` samples at a time."""
        starts = {edge - int(self.ages[edge]) for edge in range(0, len(self), size)}
        for start, stop in pairwise([*sorted(starts), len(self)]):
            rows = slice(start, stop)
            yield type(self)(self.regressors[rows], self.outputs[rows], self.ages[rows], self.n_fed)

    def simulate(self, model: Model) -> tuple[Array, Array]:
        """Return the regressors that the model meets, and its outputs."""
        regressors, outputs = self.regressors.copy(), np.empty_like(self.outputs)
        _simulate(*model.arrays(), self.ages, self.n_fed, regressors, outputs)
        return regressors, outputs

    def ahead(self, model: Model, horizon: int) -> Array:
        """Return each output as predicted ``horizon`` steps before, or from its run's start."""
        outputs = self.cut(max(horizon, 1)).simulate(model)[1]
        if 1 < horizon < len(self):
            for phase in range(1, horizon):
                runs = self.cut(horizon, phase)
                ends = runs.ages == horizon - 1
                outputs[ends] = runs.simulate(model)[1][ends]
        return outputs

    def errors(self, model: Model) -> Array:
        """Return the measured outputs less the simulated ones."""
        return np.asarray(self.outputs - self.simulate(model)[1])

    def sensitivities(
        self, regressors: Array, factors: Array, direct: Array, feedback: Array
    ) -> Array:
        """Return the derivatives of the simulated outputs, by sample, output and parameter.

        With y[t] = f(φ[t], θ), they obey dy[t]/dθ = ∂f/∂θ + Σᵢ ∂f/∂y[t−i] · dy[t−i]/dθ.

        Parameters
        ----------
        regressors : ndarray of shape (n_samples, n_regressors + 1)
            The simulated φ.
        factors : ndarray of shape (n_samples, n_outputs, n_rows)
            ∂f/∂(r·φ) for each row r of parameters that multiplies φ.
        direct : ndarray of shape (n_samples, n_outputs, n_others)
            ∂f/∂θ for the other parameters, which come last.
        feedback : ndarray of shape (n_samples, n_outputs, n_fed)
            ∂f/∂φ for the lagged outputs.
        """
        width = factors.shape[2] * regressors.shape[1] + direct.shape[2]
        result = np.empty((*self.outputs.shape, width))
        factors, direct, feedback = map(np.ascontiguousarray, (factors, direct, feedback))
        _propagate(regressors, factors, direct, feedback, self.ages, result)
        return result


def runs_of(lags: Lags, tables: list[Array], first: int) -> Runs:
    """Make a run of each table, from its sample ``first`` on."""
    n = len(lags.outputs)
    return Runs.joined(
        [Runs.of(lags.regressors(t, first), t[first:, :n], lags.n_fed) for t in tables]
    )


@compiled
def _dot(row: Array, regressor: Array) -> float:
    total = 0.0
    for i in range(len(row)):
        total += row[i] * regressor[i]
    return total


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
    n_outputs = outputs.shape[1]
    for t in range(len(ages)):
        if ages[t] > 0:
            for i in range(n_fed):
                newest = i < n_outputs
                regressors[t, i] = outputs[t - 1, i] if newest else regressors[t - 1, i - n_outputs]
        regressor = regressors[t]
        mode, best = 0, -np.inf
        for k in range(len(scores)):
            score = _dot(scores[k], regressor)
            if score > best:
                mode, best = k, score
        for i in range(n_outputs):
            outputs[t, i] = _dot(laws[mode, i], regressor)
        for j in range(len(gates)):
            height = max(_dot(gates[j], regressor), 0.0)
            for i in range(n_outputs):
                outputs[t, i] += gains[j, i] * height


@compiled
def _propagate(
    regressors: Array, factors: Array, direct: Array, feedback: Array, ages: Array, result: Array
) -> None:
    n_samples, n_outputs, n_rows = factors.shape
    width = regressors.shape[1]
    for t in range(n_samples):
        for i in range(n_outputs):
            row = result[t, i]
            for r in range(n_rows):
                factor = factors[t, i, r]
                for c in range(width):
                    row[r * width + c] = factor * regressors[t, c]
            for c in range(direct.shape[2]):
                row[n_rows * width + c] = direct[t, i, c]
            for fed in range(min(feedback.shape[2], ages[t] * n_outputs)):
                slope = feedback[t, i, fed]
                earlier = result[t - 1 - fed // n_outputs, fed % n_outputs]
                for c in range(len(row)):
                    row[c] += slope * earlier[c]
