"""Ranking validated models: the held-out error, with a price on complexity."""

from collections.abc import Callable, Iterable

import numpy as np

from .validation import Validated

# Prices, as shares of the held-out error, that a richer model must earn.
_REGRESSOR_PRICE, _HINGE_PRICE, _REFINEMENT_PRICE, NONLINEAR_PRICE = 0.005, 0.002, 0.02, 0.03
# Times the square of the added modes. Many modes only tile a smooth map, and extrapolate badly.
_MODE_PRICE = 0.015
# Times the logarithm of a model's reach in step tests, between these bounds. The folds seldom visit
# the modes that make a model run away.
_REACH_PRICE, _PLAUSIBLE_REACH, _RUNAWAY = 0.2, 2.0, 100.0
# The best of many models wins by luck too. A lead must exceed its spread over the folds, or this.
_CONVINCING = 0.1


def cost(candidate: Validated) -> float:
    """Return the mean logarithm of the held-out errors, plus the price of complexity."""
    family, size = candidate.family, candidate.size
    price = _REGRESSOR_PRICE * family.lags.n_regressors + _REFINEMENT_PRICE * candidate.is_refined
    if family.kind != "linear":
        price += NONLINEAR_PRICE
        price += _HINGE_PRICE * size if family.kind == "continuous" else _MODE_PRICE * size**2
        reaches = np.fmin(candidate.reaches, _RUNAWAY).clip(_PLAUSIBLE_REACH) / _PLAUSIBLE_REACH
        price += _REACH_PRICE * np.log(reaches).mean()
    return float(candidate.log_errors.mean() + price)


def in_order(candidates: Iterable[Validated]) -> list[Validated]:
    """Sort by cost, but put a linear model, then an unrefined one, first unless clearly beaten."""
    ranked = sorted(candidates, key=cost)
    ranked = _first_if_close(ranked, lambda c: c.family.kind == "linear", _CONVINCING)
    kind, size = ranked[0].family.kind, ranked[0].size
    # One wrong switch sends a run astray, so the errors of switched models scatter widely.
    lead = _CONVINCING if kind == "linear" else np.inf
    return _first_if_close(
        ranked, lambda c: (c.family.kind, c.size, c.is_refined) == (kind, size, False), lead
    )


def _first_if_close(
    ranked: list[Validated], is_simple: Callable[[Validated], bool], convincing: float
) -> list[Validated]:
    simple = next(filter(is_simple, ranked), ranked[0])
    doubt = min((simple.log_errors - ranked[0].log_errors).std(), convincing)
    if cost(simple) > cost(ranked[0]) + doubt:
        return ranked
    return [simple, *(other for other in ranked if other is not simple)]
