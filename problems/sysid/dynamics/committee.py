"""One model that responds like the median of the hinge models that cross-validation made.

Hinge models that fit a short record equally well differ widely under other inputs, and the median
of their responses is far more reliable than any one of them. A median is not a piecewise-affine
ARX model, so one member is refitted to the record and to that median together.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from proxfuse import Array

from ...models.hinges import Hinges
from ...parallel import run_jobs
from ..lags import Lags
from .growth import add_hinges
from .refinement import Objective, Target, refine
from .replays import replays
from .simulation import Runs
from .training import FREE_RUN, HORIZONS, Trainer
from .validation import Family, Folds, Validated, is_tied

_SIZES_PER_FAMILY, _RICH_SIZE = 3, 6
# Members may have this much more held-out error than the best, besides its spread over the folds.
_MARGIN = 0.25
# Each member takes this many steps on all the folds, as its own may hold the only rare event.
_CATCH_UP = 6
# The members vote on replays of this length, with these factors on the inputs.
_LENGTH, _DRIVES = 256, np.linspace(0.9, 1.35, 64)
# Stands for the response of a member that has diverged.
_FAR = 1e6
# Weights of the median and of the free run, where that of the shorter runs is one.
_MEDIAN_WEIGHT, _FREE_RUN_WEIGHT = 5.0, 0.1
_STARTS = 4


class Member(NamedTuple):
    """A model, and the candidate that it came from."""

    candidate: Validated
    model: Hinges


class Spokesman(NamedTuple):
    """A member that has been fitted to ``median``, with its boundaries free within ``family``."""

    candidate: Validated
    family: Family
    model: Hinges
    median: Runs


def spokesman(folds: Folds, ranked: Sequence[Validated]) -> Spokesman:
    """Fit the most typical members to the folds and to the median, and return the best fit."""
    committee = members(ranked)
    voters = _caught_up(folds, committee)
    trials = {lags: _replayed(folds, lags) for lags in {c.family.lags for c in committee}}
    median, distances = _vote([(trials[c.family.lags], model) for c, model in voters])
    # The median of models that do and do not switch on the inputs may depend on them.
    on_inputs, fits = any(candidate.family.on_inputs for candidate in committee), []
    for candidate, model in (voters[i] for i in distances.argsort(kind="stable")[:_STARTS]):
        family = replace(candidate.family, on_inputs=on_inputs)
        trainer = folds.refitter(family, folds.runs(family.lags))
        target = replace(trials[family.lags], outputs=median)
        objective = with_median(trainer, target, 1.0)
        fit = Spokesman(candidate, family, refine(model, objective), target)
        fits.append((fit, trainer, objective))
    best, trainer, objective = min(fits, key=lambda fit: fit[2](fit[0].model))
    model = best.model
    while _RICH_SIZE <= model.size < max(candidate.size for candidate in committee):
        model = add_hinges(model, objective, trainer.normals(model), 2)
    return best._replace(model=model)


def with_median(trainer: Trainer, median: Runs, share: float) -> Objective:
    """Return the objective of a spokesman, whose committee saw this share of the trainer's runs."""
    objective = trainer.objective()
    free_run = replace(trainer.free_run().targets[0], weight=_FREE_RUN_WEIGHT)
    targets = (*objective.targets, free_run, Target(median, _MEDIAN_WEIGHT * share))
    return replace(objective, targets=targets)


def members(ranked: Sequence[Validated]) -> list[Validated]:
    """Return the candidates that the folds cannot tell from the best, and that are about as rich.

    A richer model only adds variance, which the median removes; a poorer one adds bias.
    """
    best = ranked[0]
    families: dict[Family, list[Validated]] = {}
    for candidate in sorted(ranked, key=lambda candidate: -candidate.size):
        if (
            is_tied(candidate.log_errors - best.log_errors, _MARGIN)
            and candidate.family.lags.na >= best.family.lags.na
            and candidate.size >= min(best.size, _RICH_SIZE)
        ):
            families.setdefault(candidate.family, []).append(candidate)
    return [candidate for own in families.values() for candidate in own[:_SIZES_PER_FAMILY]]


def _caught_up(folds: Folds, committee: Sequence[Validated]) -> list[Member]:
    """Refine each fold's model a little on all the folds, each on cuts of its own."""
    linear = {
        lags: folds.trainer(Family("linear", lags), folds.runs(lags)).linear()
        for lags in {candidate.family.lags for candidate in committee}
    }
    voters = [Member(c, m) for c in committee for m in c.models if isinstance(m, Hinges)]
    return run_jobs(partial(_catch_up, folds, linear), enumerate(voters), folds.n_jobs)


def _catch_up(folds: Folds, linear: dict[Lags, Hinges], job: tuple[int, Member]) -> Member:
    draw, (candidate, model) = job
    lags = candidate.family.lags
    trainer = folds.refitter(candidate.family, folds.runs(lags), draw)
    objective = trainer.anchored(linear[lags], (*HORIZONS[:-1], FREE_RUN))
    return Member(candidate, refine(model, objective, _CATCH_UP))


@np.errstate(all="ignore")
def _vote(ballots: Sequence[tuple[Runs, Hinges]]) -> tuple[Array, Array]:
    """Return the median response, and each model's mean squared distance from it."""
    votes = np.array([runs.simulate(model)[1] for runs, model in ballots])
    votes = np.nan_to_num(votes, nan=_FAR).clip(-_FAR, _FAR)
    median = np.median(votes, axis=0)
    return median, np.array([np.mean((vote - median) ** 2) for vote in votes])


def _replayed(folds: Folds, lags: Lags) -> Runs:
    runs = folds.runs(lags)
    return replays(runs, folds.seed, min(_LENGTH, len(runs)), _DRIVES)
