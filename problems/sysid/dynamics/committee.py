"""The median response of the hinge models that cross-validation made.

Hinge models that fit a short record equally well differ widely under other inputs, and the median
of their responses is far more reliable than any one of them. A median is not a piecewise-affine
ARX model, so one member is refitted to the record and to that median together.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..lags import Lags
from .refinement import Target
from .replays import replays
from .simulation import Runs
from .validation import Dynamics, Family, Folds, Validated, is_tied

_SIZES_PER_FAMILY, _RICH_SIZE = 3, 6
# The members vote on replays of this length, with these factors on the inputs.
_LENGTH, _DRIVES = 256, np.linspace(0.9, 1.35, 64)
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
    trials = {lags: _replayed(folds, lags) for lags in {c.family.lags for c in committee}}
    voters = [(candidate, model) for candidate in committee for model in candidate.models]
    votes = np.array([trials[c.family.lags].simulate(model)[1] for c, model in voters])
    votes = np.nan_to_num(votes, nan=_FAR).clip(-_FAR, _FAR)
    median = np.median(votes, axis=0)
    targets = {lags: Target(replace(runs, outputs=median)) for lags, runs in trials.items()}
    distances = np.array([np.mean((vote - median) ** 2) for vote in votes])
    ranked = (voters[index] for index in distances.argsort(kind="stable"))
    return [(candidate, model, targets[candidate.family.lags]) for candidate, model in ranked]


def _replayed(folds: Folds, lags: Lags) -> Runs:
    runs = folds.runs(lags)
    return replays(runs, folds.seed, min(_LENGTH, len(runs)), _DRIVES)
