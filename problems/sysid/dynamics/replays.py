"""Runs that the plant never made, on which a model can be held to another model's response."""

from dataclasses import replace

import numpy as np

from proxfuse import Array, Indices

from .simulation import Runs


def replays(runs: Runs, length: int, drives: Array, rng: np.random.Generator) -> Runs:
    """Return a run for each of ``drives``: a measured state, under the inputs of another time.

    The inputs are multiplied by the drive, about their mean. The times that are drawn depend on
    the number of samples but not on the lags.

    Examples
    --------
    >>> runs = Runs.of(np.ones((50, 2)), np.ones((50, 1)), n_fed=1)
    >>> replays(runs, 2, np.array([1.5, -1.0]), np.random.default_rng(0)).regressors[:, 1]
    array([ 1.5,  1.5, -1. , -1. ])
    """
    ages = np.tile(np.arange(length), len(drives))
    states, inputs = np.repeat(rng.integers(len(runs), size=(2, len(drives))), length, axis=1)
    regressors, driven = runs.regressors[states], slice(runs.n_fed, -1)
    regressors[:, driven] = runs.regressors[(inputs + ages) % len(runs), driven]
    regressors[:, driven] *= np.repeat(drives, length)[:, None]
    return Runs(regressors, runs.outputs[states], ages, runs.n_fed)


def held(runs: Runs, signals: Indices) -> Runs:
    """Turn replays into step tests: each input keeps its first value throughout a run.

    ``signals`` tells which signal each regressor is a lag of.
    """
    newest = np.argmax(signals[:, None] == signals, axis=1)[runs.n_fed :]
    regressors = runs.regressors.copy()
    regressors[:, runs.n_fed : -1] = regressors[np.arange(len(runs)) - runs.ages][:, newest]
    return replace(runs, regressors=regressors)
