"""A fitted switched ARX model, and the filter that follows its mode."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from proxfuse import Array, Indices

from ...models.noise import log_densities
from ...pipeline.markov import filter_modes
from ..lags import Lags


@dataclass(frozen=True)
class SwitchedModel:
    """y[t] = coef[k]·φ[t] + intercept[k] + noise, where the mode k follows a Markov chain.

    Attributes
    ----------
    lags : Lags
    coef : ndarray of shape (n_modes, n_outputs, n_regressors)
    intercept, noise : ndarray of shape (n_modes, n_outputs)
        ``noise`` is the scale of the errors: their standard deviation, if they are Gaussian.
    robust : bool
        Whether the errors are Student's t with three degrees of freedom.
    transition : ndarray of shape (n_modes, n_modes)
    """

    lags: Lags
    coef: Array
    intercept: Array
    noise: Array
    robust: bool
    transition: Array

    def outputs(self, table: Array, times: Indices) -> Array:
        """Return what each mode predicts, with shape (n_modes, len(times), n_outputs)."""
        regressors = self.lags.regressors(table, times)
        return np.asarray(regressors @ self.coef.mT + self.intercept[:, None])

    def log_densities(self, table: Array, times: Indices) -> Array:
        """Return each mode's log-density at each time, up to a constant; zero if one is unknown."""
        errors = table[times, : self.noise.shape[1]] - self.outputs(table, times)
        distances = np.sum((errors / self.noise[:, None]) ** 2, axis=2)
        variance = (self.noise / self.noise[0]) ** 2
        densities = log_densities(distances, variance, self.robust)
        return np.where(np.isfinite(densities).all(axis=0), densities, 0)


class ModeFilter:
    """Follows the mode of a running plant, one sample at a time.

    Attributes
    ----------
    probabilities : ndarray of shape (n_modes,)
        Of each mode at the latest sample, given all samples so far.
    """

    def __init__(self, model: SwitchedModel) -> None:
        self.model, count, lags = model, len(model.transition), model.lags
        self.probabilities: Array = np.full(count, 1 / count)
        self._table = np.full((lags.longest + 1, len(lags.outputs + lags.inputs)), np.nan)
        self._age = 0

    def update(self, u: ArrayLike | None, y: ArrayLike) -> Array:
        """Take the inputs and outputs of one sample, NaN if missing; return `probabilities`."""
        model, lags = self.model, self.model.lags
        inputs, outputs = (np.array([] if v is None else v, float).ravel() for v in (u, y))
        if (len(inputs), len(outputs)) != (len(lags.inputs), len(lags.outputs)):
            raise ValueError(
                f"One sample has a value for each of {list(lags.inputs)} in u and of "
                f"{list(lags.outputs)} in y, but these have {len(inputs)} and {len(outputs)}."
            )
        self._table = np.vstack([self._table[1:], np.append(outputs, inputs)])
        self._age += 1
        if self._age > lags.longest:
            is_first = self._age == lags.longest + 1
            expected = self.probabilities if is_first else self.probabilities @ model.transition
            densities = model.log_densities(self._table, np.array([lags.longest]))
            found = filter_modes(densities, model.transition, np.ones(1, bool), expected)
            self.probabilities = found[1][:, 0]
        return self.probabilities.copy()
