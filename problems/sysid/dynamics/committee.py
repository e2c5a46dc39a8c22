"""The median response of the hinge models that cross-validation made.

Hinge models that fit a short record equally well differ widely under other inputs, and the median
of their responses is far more reliable than any one of them. A median is not a piecewise-affine
ARX model, so one member is refitted to the record and to that median together.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from proxfuse import Array

from ..lags import Lags
from .refinement import Target
from .simulation import Runs
from .validation import Dynamics, Family, Folds, Validated, is_tied

_SIZES_PER_FAMILY, _RICH_SIZE = 3, 6
# The record is replayed with its inputs delayed at random, and scaled by factors in this range,
# for about this many samples in all, within these numbers of replays.
_DRIVES, _REPLAY_SAMPLES, _REPLAYS = (0.9, 1.35), 16_000, (4, 16)
_REPLAY_HORIZON = 256
# Stands for the response of a member that has diverged.
_FAR = 1e6


def members(ranked: Sequence[Validated]) -> list[Validated]:
    """Return the candidates that the folds cannot tell from the best, and that are about as rich.

    A richer model only adds variance, which the median removes; a poorer one adds bias.
    """
    best = ranked[0]
    families: dict[Family, list[Validated]] = {}
    for candidate in sorted(ranked, key=lambda candidate: -candidate.size):
        if (
            is_tied(candidate.log_errors - best.log_errors)
            and candidate.family.lags.na >= best.family.lags.na
            and candidate.size >= min(best.size, _RICH_SIZE)
        ):
            families.setdefault(candidate.family, []).append(candidate)
    return [candidate for own in families.values() for candidate in own[:_SIZES_PER_FAMILY]]


@np.errstate(all="ignore")
def typical_members(
    folds: Folds, committee: Sequence[Validated]
) -> list[tuple[Validated, Dynamics, Target]]:
    """Return the fold models, the most typical first, each with the median response as a target."""
    replays = {lags: _replays(folds, lags) for lags in {c.family.lags for c in committee}}
    voters = [(candidate, model) for candidate in committee for model in candidate.models]
    votes = np.array([replays[c.family.lags].simulate(model)[1] for c, model in voters])
    votes = np.nan_to_num(votes, nan=_FAR).clip(-_FAR, _FAR)
    # The less typical half loses its vote, as models that go astray tend to go the same way.
    typical = _by_distance(votes, np.median(votes, axis=0))[: (len(votes) + 1) // 2]
    median = np.median(votes[typical], axis=0)
    targets = {lags: Target(replace(runs, outputs=median)) for lags, runs in replays.items()}
    ranked = (voters[index] for index in _by_distance(votes, median))
    return [(candidate, model, targets[candidate.family.lags]) for candidate, model in ranked]


def _by_distance(votes: Array, centre: Array) -> Array:
    return np.array([np.mean((vote - centre) ** 2) for vote in votes]).argsort(kind="stable")


def _replays(folds: Folds, lags: Lags) -> Runs:
    """Return runs from the measured states under the inputs of other times, alike for all lags."""
    runs, rng, replays = folds.runs(lags), np.random.default_rng(folds.seed), []
    for drive in np.linspace(*_DRIVES, np.clip(_REPLAY_SAMPLES // len(runs), *_REPLAYS)):
        regressors = runs.regressors.copy()
        inputs = regressors[:, runs.n_fed : -1]
        inputs[:] = drive * np.roll(inputs, rng.integers(len(runs)), axis=0)
        phase = int(rng.integers(_REPLAY_HORIZON))
        replays.append(replace(runs, regressors=regressors).cut(_REPLAY_HORIZON, phase))
    return Runs.joined(replays)
