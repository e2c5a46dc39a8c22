"""Choosing the orders and the kind and size of model by held-out simulation error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from proxfuse import Array

from . import switched_starts
from .committee import distilled
from .lags import Lags
from .pwa_route import Route
from .refinement import Objective, refine
from .simulation import Runs
from .training import Trainer
from .validation import LEAST_ERROR, Dynamics, Family, Folds, Validated

# Prices, as shares of the held-out error, that a richer model must earn.
_REGRESSOR_PRICE = 0.005
_REFINEMENT_PRICE = 0.02
_NONLINEAR_PRICE = 0.03
_SIZE_PRICE = 0.002
_NONLINEAR_ORDERS = (1, 2, 4, 6)
_COMMITTEE = 8
_MAX_MODES = 6
FAMILIES = [(True, False), (False, False)]


def score(candidate: Validated) -> float:
    family = candidate.family
    price = _REGRESSOR_PRICE * family.lags.n_regressors + _SIZE_PRICE * candidate.size
    price += _REFINEMENT_PRICE * candidate.is_refined + _NONLINEAR_PRICE * (family.kind != "linear")
    return float(candidate.log_errors.mean() + price)


def _path(n_modes, lam, family: Family, trainer: Trainer):
    if family.kind == "discontinuous":
        found = switched_starts.finalists(trainer, Route(n_modes, _MAX_MODES, lam))
        counts = [max(found)] if n_modes else range(min(2, max(found)), max(found) + 1)
        starts = [found[max(k for k in found if k <= count)] for count in counts]
        return [model for start in starts for model in (start, trainer.refined(start))]
    arx = trainer.least_squares()
    linear = trainer.refined(arx)
    return (
        [arx, linear]
        if family.kind == "linear"
        else trainer.grown(linear, family.is_anchored, n_modes)
    )


def candidates(folds: Folds, grid: list[Lags], kinds, n_modes, lam) -> list[Validated]:
    def validated(families, fit=partial(_path, n_modes, lam)):
        return [
            Validated(family, family.kind == "continuous" or bool(i % 2), *step)
            for family, steps in zip(families, folds.validate(fit, families), strict=True)
            for i, step in enumerate(steps)
        ]

    arx = validated([Family("linear", lags) for lags in grid], _least_squares)
    best = min(arx, key=score)
    shortlist = [
        min(grid, key=lambda lags: abs(lags.na - n) + abs(max(lags.nb) - n))
        for n in _NONLINEAR_ORDERS
    ]
    shortlist = list(dict.fromkeys([best.family.lags, *shortlist]))
    found = validated([Family("linear", lags) for lags in shortlist]) if "linear" in kinds else []
    if found and best.errors.max() <= LEAST_ERROR:
        return found
    if "continuous" in kinds:
        found += validated(
            [
                Family("continuous", lags, *f)
                for lags in shortlist
                for f in FAMILIES
                if f[0] or (lags.na and folds.switch_on is None)
            ]
        )
    if "discontinuous" in kinds:
        found += validated([Family("discontinuous", min(found or arx, key=score).family.lags)])
    return sorted(found, key=score)


def _least_squares(family, trainer):
    return [trainer.least_squares()]


def refitted(folds: Folds, ranked: list[Validated], runs: Runs, lam) -> tuple[Dynamics, Objective]:
    winner = ranked[0]
    trainer = folds.trainer(winner.family, runs)
    if winner.family.kind == "continuous":
        committee = [c for c in ranked if c.family.kind == "continuous"][:_COMMITTEE]
        return distilled(folds, committee, trainer)
    if winner.family.kind == "linear":
        model = trainer.least_squares()
    else:
        model = switched_starts.polished(trainer, Route(winner.size + 1, lam=lam))
    if winner.is_refined:
        return trainer.refined(model), trainer.objective()
    return model, trainer.objective((1,))
