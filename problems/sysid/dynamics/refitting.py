"""Fitting the winner of a search to all the data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from proxfuse import Array

from ...regression.route import Route
from . import switched_starts
from .committee import spokesman, with_median
from .few_hinges import led_up, sufficient
from .refinement import Objective, refine
from .selection import Search
from .simulation import runs_of
from .training import FREE_RUN, HORIZONS, LINEAR_HORIZONS, Trainer
from .validation import Dynamics, Family, Validated

# A free run with this error, as a share of the output's spread, is of no use.
_USELESS = 0.7
# ARX predicts a record if its one-step error is within the first share of that error, and exceeds
# the winner's by less than the second.
_PREDICTABLE, _AS_GOOD = 0.5, 0.2
# Steps × samples stays within this budget, as far as the bounds after it allow. A long record needs
# few steps, since they start from the optimum of a large sample.
_BUDGET, _FEWEST_STEPS, _MOST_STEPS = 600_000, 2, 20


class Refit(NamedTuple):
    """A candidate, its model of all the data, and what that model minimises on the data."""

    candidate: Validated
    model: Dynamics
    objective: Objective


def refitted(search: Search, ranked: Sequence[Validated], tables: list[Array]) -> Refit:
    """Refit the best of ``ranked``, or a linear model if the whole record speaks against it.

    The folds cannot show an instability that only the refitted model or a longer run has.
    """
    if arx := _arx_unless_simulable(search, ranked, tables):
        return _refitted(search, [arx], tables)
    refit = _refitted(search, ranked, tables)
    linear = [candidate for candidate in ranked if candidate.family.kind == "linear"]
    if ranked[0].family.kind == "linear" or not linear:
        return refit
    # Noise alone can make the true switched model lose track, so its short runs count as well.
    short = HORIZONS[:-1] if ranked[0].family.kind == "discontinuous" else ()

    def error(refit: Refit) -> float:
        trainer = _trainer(search, refit.candidate.family, tables)
        return _error(trainer.objective((*short, FREE_RUN)), refit.model)

    return min(refit, _refitted(search, linear, tables), key=error)


def _arx_unless_simulable(
    search: Search, ranked: Sequence[Validated], tables: list[Array]
) -> Validated | None:
    """Return the best ARX model if it predicts a record that the winner cannot simulate.

    That marks an unstable plant under feedback, or a dominant disturbance. Simulation error is
    then biased, and least squares is not.
    """
    winner, folds = ranked[0], search.folds
    free_run = _trainer(search, winner.family, tables).free_run()
    error = np.median([_error(free_run, model) for model in winner.models])
    arx = [c for c in ranked if c.family.kind == "linear" and not c.is_refined]
    if error < _USELESS or not arx:
        return None
    price = np.log(len(folds.labels)) / (2 * len(folds.labels))  # By the Bayesian criterion.
    best = min(arx, key=lambda c: folds.one_step_error(c) + price * c.family.lags.n_regressors)
    bound = min(np.log(_PREDICTABLE * min(error, 1)), folds.one_step_error(winner) + _AS_GOOD)
    return best if folds.one_step_error(best) < bound else None


def _error(objective: Objective, model: Dynamics) -> float:
    """Return the root mean square error that ``objective`` takes the logarithm of."""
    return float(np.exp(replace(objective, ridge=0.0)(model) / 2))


def _refitted(search: Search, ranked: Sequence[Validated], tables: list[Array]) -> Refit:
    winner = ranked[0]
    if winner.family.kind == "continuous":
        return _refitted_hinges(search, ranked, tables)
    trainer = _trainer(search, winner.family, tables)
    if winner.family.kind == "linear":
        if winner.is_refined:
            return Refit(winner, trainer.linear(), trainer.objective(LINEAR_HORIZONS))
        return Refit(winner, trainer.least_squares(), trainer.objective((1,)))
    route = Route(search.n_modes, winner.size + 1, winner.family.lam)
    model = switched_starts.polished(trainer, route)
    if winner.is_refined:
        return Refit(winner, trainer.refined(model), trainer.objective())
    return Refit(winner, model, trainer.objective((1,)))


def _refitted_hinges(search: Search, ranked: Sequence[Validated], tables: list[Array]) -> Refit:
    """Fit a small model that suffices to the free run, and any other to its committee as well."""
    folds, n_samples = search.folds, sum(map(len, tables))
    n_steps = int(np.clip(_BUDGET // n_samples, _FEWEST_STEPS, _MOST_STEPS))
    if small := sufficient(ranked):
        free_run = _trainer(search, small.family, tables).free_run()
        start = led_up(small, folds.trainer(small.family, folds.runs(small.family.lags)))
        return Refit(small, refine(start, free_run, n_steps), free_run)
    hinged = [candidate for candidate in ranked if candidate.family.kind == "continuous"]
    candidate, family, model, median = spokesman(folds, hinged)
    trainer = _trainer(search, family, tables)
    objective = with_median(trainer, median, len(folds.labels) / n_samples)
    return Refit(candidate, refine(model, objective, n_steps), trainer.objective())


def _trainer(search: Search, family: Family, tables: list[Array]) -> Trainer:
    return search.folds.refitter(family, runs_of(family.lags, tables, family.lags.longest))
