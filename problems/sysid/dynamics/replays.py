"""Runs that the plant never made, on which a model is compared with another model's response."""

from dataclasses import replace

import numpy as np

from proxfuse import Array, Indices

from .refinement import EXACT, Target
from .simulation import Model, Runs

# Harsh replays: their length, and the factors on their inputs.
_LENGTH, _DRIVES = 48, np.linspace(1, 2, 24) * np.resize([1, -1], 24)
# An anchor weighs as much as this many independent errors, but no more than this share of a record.
_ANCHOR_ERRORS, _ANCHOR_SHARE = 4, 0.5
# Errors count as independent beyond this many samples.
_BLOCK = 32


def replays(runs: Runs, seed: int, length: int = _LENGTH, drives: Array = _DRIVES) -> Runs:
    """Return a run for each of ``drives``: a measured state, under the inputs of another time.

    The inputs are multiplied by the drive, about their mean. The times that are drawn depend on
    the number of samples but not on the lags.

    Examples
    --------
    >>> runs = Runs.of(np.ones((50, 2)), np.ones((50, 1)), n_fed=1)
    >>> replays(runs, 0, 2, np.array([1.5, -1.0])).regressors[:, 1]
    array([ 1.5,  1.5, -1. , -1. ])
    """
    times = np.random.default_rng(seed).integers(len(runs), size=(2, len(drives)))
    states, inputs = np.repeat(times, length, axis=1)
    ages, driven = np.tile(np.arange(length), len(drives)), slice(runs.n_fed, -1)
    regressors = runs.regressors[states]
    regressors[:, driven] = runs.regressors[(inputs + ages) % len(runs), driven]
    regressors[:, driven] *= np.repeat(drives, length)[:, None]
    return Runs(regressors, runs.outputs[states], ages, runs.n_fed)


def anchor(simpler: Model, runs: Runs, seed: int) -> Target:
    """Return a weak pull towards the response of ``simpler`` in harsh replays of ``runs``.

    A record says nothing of what a model does elsewhere, where a flexible one often runs away.
    The model may depart freely from the simpler one by about as much as the plant does.
    """
    harsh, floor = replays(runs, seed), np.fmin(Target(runs).spread(simpler), 1)
    weight = min(_ANCHOR_ERRORS * _persistence(runs.errors(simpler)) / len(runs), _ANCHOR_SHARE)
    return Target(replace(harsh, outputs=harsh.simulate(simpler)[1]), weight, floor)


def step_tests(runs: Runs, signals: Indices, seed: int) -> Runs:
    """Return harsh replays in which each input keeps its first value.

    ``signals`` tells which signal each regressor is a lag of.
    """
    steps = replays(runs, seed)
    newest = np.argmax(signals[:, None] == signals, axis=1)[runs.n_fed :]
    first = steps.regressors[np.arange(len(steps)) - steps.ages]
    steps.regressors[:, runs.n_fed : -1] = first[:, newest]
    return steps


def _persistence(errors: Array) -> float:
    """Return how many consecutive errors tell as much as one independent error does."""
    sums = np.add.reduceat(errors, np.arange(0, len(errors), _BLOCK))
    return float(np.fmax(np.sum(sums**2) / (np.sum(errors**2) + EXACT), 1))
