"""Ranking validated models: the held-out error, with a price on complexity."""

from collections.abc import Iterable, Sequence

import numpy as np

from .validation import Validated

# Prices, as shares of the held-out error, that a richer model must earn.
_REGRESSOR_PRICE, _HINGE_PRICE, _REFINEMENT_PRICE, _NONLINEAR_PRICE = 0.005, 0.002, 0.02, 0.05
# A jump can mimic a kink, which is the simpler of the two.
_JUMP_PRICE = 0.02
# Times the square of the added modes. Many modes only tile a smooth map, and extrapolate badly.
_MODE_PRICE = 0.015
# Times the logarithm of a model's reach in step tests, between these bounds. The folds seldom visit
# the modes that make a model run away.
_REACH_PRICE, _PLAUSIBLE_REACH, _RUNAWAY = 0.2, 2.0, 100.0
# The best of many models wins by luck too, so a lead this large is needed to convince.
_CONVINCING = 0.1


def cost(candidate: Validated) -> float:
    """Return the mean logarithm of the held-out errors, plus the price of complexity."""
    family, size = candidate.family, candidate.size
    price = _REGRESSOR_PRICE * family.lags.n_regressors + _REFINEMENT_PRICE * candidate.is_refined
    if family.kind != "linear":
        price += _NONLINEAR_PRICE
        is_continuous = family.kind == "continuous"
        price += _HINGE_PRICE * size if is_continuous else _JUMP_PRICE + _MODE_PRICE * size**2
        reaches = np.fmin(candidate.reaches, _RUNAWAY).clip(_PLAUSIBLE_REACH) / _PLAUSIBLE_REACH
        price += _REACH_PRICE * np.log(reaches).mean()
    return float(candidate.log_errors.mean() + candidate.luck + price)


def in_order(candidates: Iterable[Validated]) -> list[Validated]:
    """Sort by cost, but put the winner's unrefined twin first unless it is clearly beaten."""
    ranked = sorted(candidates, key=cost)
    best = ranked[0]
    twin = (best.family.kind, best.size, False)
    plain = next((c for c in ranked if (c.family.kind, c.size, c.is_refined) == twin), best)
    doubt = (plain.log_errors - best.log_errors).std()
    # One wrong switch sends a run astray, so the errors of switched models scatter widely.
    if cost(plain) > cost(best) + (doubt if best.size else min(doubt, _CONVINCING)):
        return ranked
    return [plain, *(other for other in ranked if other is not plain)]


def is_close_call(candidates: Sequence[Validated]) -> bool:
    """Tell whether a nonlinear model leads the linear ones, but by too little to convince."""
    linear, nonlinear = (
        min((cost(c) for c in candidates if (c.family.kind == "linear") == side), default=np.inf)
        for side in (True, False)
    )
    return -_NONLINEAR_PRICE / 2 < linear - nonlinear < _CONVINCING
