"""The search over orders, kinds and sizes of model, and λ, by held-out simulation error."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...regression.route import Route
from ..lags import Lags
from . import switched_starts
from .hinge_path import hinge_path
from .ranking import cost, in_order, is_close_call
from .training import Trainer
from .validation import LEAST_ERROR, Family, Folds, Kind, Path, Validated, is_tied, pooled

# Besides the best orders of an ARX model, nonlinear models try those nearest to these.
_ORDERS = ((1, 1), (2, 2), (4, 2), (4, 4), (6, 3), (8, 4))
# A model with this many times the best one's error lacks a state, a delay or the right modes.
_HOPELESS = 1.5
# A switched model is worth a closer look if its error is within this share of the best one's.
_PROMISING = 0.1
_MAX_MODES = 8
# Two values of λ gave the same model if its errors agree to this share.
_ALIKE = 0.02


@dataclass(frozen=True)
class Search:
    """The search for the model, of one of ``kinds``, that best simulates data it has not seen.

    Each nonlinear family first has a pilot: one fit to all the folds, which flatters it. From the
    best pilot down, a family is validated if its pilot comes near the best validated model.
    """

    folds: Folds
    kinds: Collection[Kind]
    n_modes: int | None
    lam: float | None

    def ranked(self, grid: Sequence[Lags]) -> list[Validated]:
        """Validate models on the promising lags of ``grid``, and return them, the best first."""
        orders = _promising(self.folds.validate(_arx, [Family("linear", lags) for lags in grid]))
        found = []
        if "linear" in self.kinds:
            found = self.folds.validate(self._fit, [Family("linear", lags) for lags in orders])
        if any(candidate.errors.max() <= LEAST_ERROR for candidate in found):
            return in_order(found)
        pilots = self._continuous_pilots(orders)
        pilots += self._discontinuous_pilots(orders, found + pilots)
        for pilot in sorted(pilots, key=cost):
            rival = min(map(cost, found), default=np.inf)
            kind, excess = pilot.family.kind, cost(pilot) - rival
            if kind == "continuous" and excess < np.log(_HOPELESS):
                found += self.folds.validate(self._fit, self._continuous(pilot.family.lags))
            if kind == "discontinuous" and excess < _PROMISING:
                found += self._along_path(pilot, rival)
        if is_close_call(found):
            # The committee draws on all hinge models, but a switched one matters only if it wins.
            near = min(map(cost, found)) + _PROMISING
            kept = (c for c in found if c.family.kind != "discontinuous" or cost(c) < near)
            families = list(dict.fromkeys(candidate.family for candidate in kept))
            found = pooled(found, self.folds.shifted().validate(self._fit, families))
        return in_order(found)

    def _fit(self, family: Family, trainer: Trainer, max_modes: int = _MAX_MODES) -> Path:
        if family.kind == "linear":
            return [(trainer.least_squares(), False), (trainer.linear(), True)]
        if family.kind == "continuous":
            return [(model, True) for model in hinge_path(trainer, self.n_modes)]
        # Two modes, and as many as one-step errors bear; each as it comes, and refined.
        found = switched_starts.finalists(trainer, Route(self.n_modes, max_modes, family.lam))
        most = max(found)
        counts = [most] if self.n_modes else [min((k for k in found if k > 1), default=1), most]
        refined = {count: trainer.refined(found[count]) for count in set(counts)}
        return [pair for k in counts for pair in [(found[k], False), (refined[k], True)]]

    def _continuous(self, lags: Lags) -> list[Family]:
        # Many plants are nonlinear in their state alone, which takes less data to learn.
        sides = [True, False] if self.folds.switch_on is None and lags.na else [True]
        parallel = (self.n_modes or 0) > 2
        return [Family("continuous", lags, side, parallel=parallel) for side in sides]

    def _continuous_pilots(self, orders: list[Lags]) -> list[Validated]:
        """Return the best pilot of each of ``orders``."""
        if "continuous" not in self.kinds:
            return []
        families = [family for lags in orders for family in self._continuous(lags)]
        pilots = self.folds.validate(self._fit, families, in_sample=True)
        return [min((c for c in pilots if c.family.lags == lags), key=cost) for lags in orders]

    def _discontinuous_pilots(self, orders: list[Lags], rivals: list[Validated]) -> list[Validated]:
        """Try the two lowest orders and the rivals' best, and return the pilot of one of them."""
        if "discontinuous" not in self.kinds:
            return []
        tried = [*orders[:2], min(rivals, key=cost).family.lags] if rivals else orders
        families = [Family("discontinuous", lags, lam=self.lam) for lags in dict.fromkeys(tried)]
        pilots = self.folds.validate(self._fit, families, in_sample=True)
        if not (pilots := [pilot for pilot in pilots if pilot.size or not rivals]):
            return []
        # Higher orders fit their own training data better, so a tie goes to the lowest.
        leader = min(pilots, key=cost)
        # Their runs go astray by chance, so equal one-step errors make a tie too.
        bound = self.folds.one_step_error(leader) + _PROMISING
        tied = [
            c
            for c in pilots
            if is_tied(c.log_errors - leader.log_errors) or self.folds.one_step_error(c) < bound
        ]
        return [min(tied, key=lambda c: (c.family.lags.n_regressors, cost(c)))]

    def _along_path(self, pilot: Validated, rival: float) -> list[Validated]:
        """Validate each λ that leads to a model of its own, while one may beat ``rival``."""
        fit, family = partial(self._fit, max_modes=pilot.size + 1), pilot.family
        if family.lam is not None or not pilot.size:
            return self.folds.validate(fit, [family])
        lams = switched_starts.lams(self.folds.trainer(family, self.folds.runs(family.lags)))
        pilots = self.folds.validate(fit, [replace(family, lam=lam) for lam in lams], True)
        distinct: list[Validated] = []
        for lam in lams:
            new = min((pilot for pilot in pilots if pilot.family.lam == lam), key=cost)
            if all(np.abs(new.log_errors - old.log_errors).max() > _ALIKE for old in distinct):
                distinct.append(new)
        found: list[Validated] = []
        costs = []
        for candidate in sorted(distinct, key=cost):
            found += (own := self.folds.validate(fit, [candidate.family]))
            costs.append(min(map(cost, own)))
            if min(costs) > rival + np.log(_HOPELESS):
                break
        # The best λ owes its lead partly to luck, so other kinds of model meet the average one.
        return [replace(c, luck=c.luck + np.mean(costs) - min(costs)) for c in found]


def _arx(_: Family, trainer: Trainer) -> Path:
    return [(trainer.least_squares(), False)]


def _promising(arx: list[Validated]) -> list[Lags]:
    """Return the best orders of an ARX model and some low ones, from the smallest."""
    best = min(arx, key=cost)
    nearest = [
        min(arx, key=lambda c: abs(c.family.lags.na - na) + abs(max(c.family.lags.nb) - nb))
        for na, nb in _ORDERS
    ]
    kept = [c.family.lags for c in [*nearest, best] if cost(c) < cost(best) + np.log(_HOPELESS)]
    return sorted(dict.fromkeys(kept), key=lambda lags: lags.n_regressors)
