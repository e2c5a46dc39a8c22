"""Choosing the orders and the kind and size of model by held-out simulation error."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..lags import Lags
from ..regression.route import Route
from . import switched_starts
from .training import Trainer
from .validation import LEAST_ERROR, Family, Folds, Kind, Path, Validated, is_tied, pooled

# Prices, as shares of the held-out error, that a richer model must earn.
_REGRESSOR_PRICE, _HINGE_PRICE, _REFINEMENT_PRICE, _NONLINEAR_PRICE = 0.005, 0.002, 0.02, 0.03
# The best of many models wins by luck too. A lead must exceed its spread over the folds, or this.
_CONVINCING = 0.1
# Times the square of the added modes. Many modes only tile a smooth map, and extrapolate badly.
_MODE_PRICE = 0.015
# Besides the best orders of an ARX model, nonlinear models try those nearest to these.
_ORDERS = ((1, 1), (2, 2), (4, 2), (4, 4), (6, 3), (8, 4))
# Orders whose ARX model has this many times the best one's error lack a state or a delay.
_HOPELESS = 1.5
# A switched model is validated if its error on its own training data is within this share of the
# best held-out error.
_PROMISING = 0.1
_MAX_MODES = 8


def cost(candidate: Validated) -> float:
    """Return the mean logarithm of the held-out errors, plus the price of complexity."""
    family, size = candidate.family, candidate.size
    price = _REGRESSOR_PRICE * family.lags.n_regressors + _REFINEMENT_PRICE * candidate.is_refined
    if family.kind != "linear":
        price += _NONLINEAR_PRICE
        price += _HINGE_PRICE * size if family.kind == "continuous" else _MODE_PRICE * size**2
    return float(candidate.log_errors.mean() + price)


@dataclass(frozen=True)
class Search:
    """The search for the model, of one of ``kinds``, that best simulates data it has not seen."""

    folds: Folds
    kinds: Collection[Kind]
    n_modes: int | None
    lam: float | None

    def ranked(self, grid: Sequence[Lags]) -> list[Validated]:
        """Validate models on the promising lags of ``grid``, and return them, the best first."""
        orders = _promising(self.folds.validate(_arx, [Family("linear", lags) for lags in grid]))
        found = self._unswitched(self.folds, orders)
        if found and (best := _in_order(found)[0]).family.kind == "linear":
            if best.errors.max() <= LEAST_ERROR:
                return _in_order(found)
            # Hinges that lead without convincing get a second opinion, from other cuts.
            if any(np.mean(best.log_errors - c.log_errors) > _NONLINEAR_PRICE for c in found):
                found = pooled(found, self._unswitched(self.folds.shifted(), orders))
        if "discontinuous" in self.kinds:
            found += self._switched(orders, found)
        return _in_order(found)

    def _unswitched(self, folds: Folds, orders: list[Lags]) -> list[Validated]:
        """Validate linear models and, unless one is exact, continuous ones."""
        found = []
        if "linear" in self.kinds:
            found += folds.validate(_linear, [Family("linear", lags) for lags in orders])
        if "continuous" in self.kinds and not any(c.errors.max() <= LEAST_ERROR for c in found):
            families = [Family("continuous", lags) for lags in orders]
            if folds.switch_on is None:
                # Many plants are nonlinear in their state alone, which takes less data to learn.
                families += [Family("continuous", lags, False) for lags in orders if lags.na]
            found += folds.validate(self._continuous, families)
        return found

    def _continuous(self, trainer: Trainer) -> Path:
        return [(model, True) for model in trainer.grown(self.n_modes)]

    def _discontinuous(self, max_modes: int, trainer: Trainer) -> Path:
        """Offer two modes, and as many as one-step errors bear; each as it comes, and refined."""
        found = switched_starts.finalists(trainer, Route(self.n_modes, max_modes, self.lam))
        most = max(found)
        counts = [most] if self.n_modes else [min((k for k in found if k > 1), default=1), most]
        refined = {count: trainer.refined(found[count]) for count in set(counts)}
        return [pair for k in counts for pair in [(found[k], False), (refined[k], True)]]

    def _switched(self, orders: list[Lags], rivals: list[Validated]) -> list[Validated]:
        """Validate switched models at the best orders, if a pilot fit gives them a chance."""
        best = min(rivals, key=cost, default=None)
        tried = dict.fromkeys(orders if best is None else [*orders[:2], best.family.lags])
        families = [Family("discontinuous", lags) for lags in tried]
        pilots = self.folds.validate(partial(self._discontinuous, _MAX_MODES), families, True)
        if best is not None:
            pilots = [c for c in pilots if c.size and cost(c) < cost(best) + _PROMISING]
        if not pilots:
            return []
        # Higher orders fit their own training data better, so a tie goes to the lowest.
        leader = min(pilots, key=cost)
        tied = [c for c in pilots if is_tied(c.log_errors - leader.log_errors)]
        family = min((c.family for c in tied), key=lambda family: family.lags.n_regressors)
        n_modes = 1 + max(c.size for c in pilots if c.family == family)
        return self.folds.validate(partial(self._discontinuous, n_modes), [family])


def _in_order(candidates: list[Validated]) -> list[Validated]:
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


def _arx(trainer: Trainer) -> Path:
    return [(trainer.least_squares(), False)]


def _linear(trainer: Trainer) -> Path:
    arx = trainer.least_squares()
    return [(arx, False), (trainer.refined(arx), True)]


def _promising(arx: list[Validated]) -> list[Lags]:
    """Return the best orders of an ARX model and some low ones, from the smallest."""
    best = min(arx, key=cost)
    nearest = [
        min(arx, key=lambda c: abs(c.family.lags.na - na) + abs(max(c.family.lags.nb) - nb))
        for na, nb in _ORDERS
    ]
    kept = [c.family.lags for c in [*nearest, best] if cost(c) < cost(best) + np.log(_HOPELESS)]
    return sorted(dict.fromkeys(kept), key=lambda lags: lags.n_regressors)
