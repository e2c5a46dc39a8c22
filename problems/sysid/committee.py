"""Refitting a hinge model on all the data, guided by the models that cross-validation made.

Hinge models that fit a short record equally well differ widely under other inputs, and the median
of their responses is far more reliable than any one of them. A median is not a piecewise-affine
ARX model, so one member is refitted to the record and to that median together.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from proxfuse import Array

from .lags import Lags
from .refinement import Objective, Target, refine
from .simulation import Runs
from .validation import Dynamics, Family, Folds, Validated

# A member's held-out error may exceed the best by this share, plus its spread over the folds.
_TOLERANCE = 0.1
_SIZES_PER_FAMILY, _RICH_SIZE = 3, 6
# The record is replayed with its inputs delayed at random, and scaled by each of these.
_DRIVES = (0.9, 1.05, 1.2, 1.35)
_REPLAY_HORIZON = 256
# The weight of the replays, where that of the searched samples is one.
_WEIGHT = 2.0
# Stands for the response of a member that has diverged.
_FAR = 1e6
# Refits from several members, and many steps, are worth this many samples × steps.
_BUDGET, _STARTS, _STEPS = 600_000, 3, (2, 20)
NEAR = 0
FULL = 0
NW = 1


def members(ranked: Sequence[Validated]) -> list[Validated]:
    """Return the candidates that the folds cannot tell from the best, and that are about as rich.

    A richer model only adds variance, which the median removes; a poorer one adds bias.
    """
    best = ranked[0]
    families: dict[Family, list[Validated]] = {}
    for candidate in sorted(ranked, key=lambda candidate: -candidate.size):
        excess = candidate.log_errors - best.log_errors
        if (
            excess.mean() <= _TOLERANCE + excess.std()
            and candidate.family.lags.na >= best.family.lags.na
            and candidate.size >= min(best.size, _RICH_SIZE)
        ):
            families.setdefault(candidate.family, []).append(candidate)
    return [candidate for own in families.values() for candidate in own[:_SIZES_PER_FAMILY]]


@np.errstate(all="ignore")
def distilled(
    folds: Folds, committee: Sequence[Validated], tables: list[Array], may_turn: bool
) -> tuple[Validated, Dynamics, Objective]:
    """Refit the most typical members to ``tables`` and to the median response, and keep the best.

    Returns its candidate, the refitted model, and the part of its objective that is measured.
    """
    replays = {lags: _replays(folds, lags) for lags in {c.family.lags for c in committee}}
    voters = [(candidate, model) for candidate in committee for model in candidate.models]
    votes = np.array([replays[c.family.lags].simulate(model)[1] for c, model in voters])
    votes = np.nan_to_num(votes, nan=_FAR).clip(-_FAR, _FAR)
    # The less typical half loses its vote, as models that go astray tend to go the same way.
    typical = _by_distance(votes, np.median(votes, axis=0))[: (len(votes) + 1) // 2]
    consensus = np.median(votes[typical], axis=0)
    if NEAR:
        near = {lags: _near(folds, lags) for lags in replays}
        nv = np.median(
            np.nan_to_num(
                [near[voters[i][0].family.lags].simulate(voters[i][1])[1] for i in typical]
            ).clip(-_FAR, _FAR),
            axis=0,
        )

    n_samples = sum(map(len, tables))
    n_starts = int(np.clip(_BUDGET // (n_samples * _STEPS[1]), 1, _STARTS))
    weight, refits = _WEIGHT * len(folds.labels) / n_samples, []
    for index in _by_distance(votes, consensus)[:n_starts]:
        candidate, model = voters[index]
        lags = candidate.family.lags
        family = replace(candidate.family, on_inputs=True)
        runs = lags.runs(tables, lags.longest)
        measured = folds.trainer(family, runs).objective()
        if not may_turn:
            measured = replace(measured, directions=measured.directions[:0])
        replay = Target(replace(replays[lags], outputs=consensus), weight)
        extra = ((Target(replace(near[lags], outputs=nv), NW),) if NEAR else ()) + (
            (Target(runs, FULL),) if FULL else ()
        )
        guided = replace(measured, targets=(*measured.targets, replay, *extra))
        model = refine(model, guided, int(np.clip(_BUDGET // n_samples, *_STEPS)))
        refits.append((guided(model), candidate, model, measured))
    return min(refits, key=lambda refit: refit[0])[1:]


def _by_distance(votes: Array, centre: Array) -> Array:
    return np.array([np.mean((vote - centre) ** 2) for vote in votes]).argsort(kind="stable")


def _near(folds, lags):
    runs, rng, replays = folds.runs(lags), np.random.default_rng(folds.seed), []
    for sign in (1, -1):
        regressors = runs.regressors.copy()
        inputs = regressors[:, runs.n_fed : -1]
        inputs += sign * NEAR * np.roll(inputs, rng.integers(len(runs)), axis=0)
        replays.append(replace(runs, regressors=regressors))
    return Runs.joined(replays)


def _replays(folds: Folds, lags: Lags) -> Runs:
    """Return runs from the measured states under the inputs of other times, alike for all lags."""
    runs, rng, replays = folds.runs(lags), np.random.default_rng(folds.seed), []
    for drive in _DRIVES:
        regressors = runs.regressors.copy()
        inputs = regressors[:, runs.n_fed : -1]
        inputs[:] = drive * np.roll(inputs, rng.integers(len(runs)), axis=0)
        phase = int(rng.integers(_REPLAY_HORIZON))
        replays.append(replace(runs, regressors=regressors).cut(_REPLAY_HORIZON, phase))
    return Runs.joined(replays)
