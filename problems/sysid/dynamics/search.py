"""The search over orders, kinds and sizes of model, by held-out error."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from ...parallel import run_jobs
from ..lags import Lags
from .folds import LEAST_ERROR, Candidate, Folds, Kind, Structure
from .model import Dynamics
from .residuals import is_white
from .training import Trainer

# Nonlinear models try the orders (na, nb) nearest to these.
_ORDERS = ((1, 1), (2, 1), (2, 2), (4, 2), (4, 4), (6, 3), (8, 6))
# Beyond this many regressors, hinges have more parameters than they can use, and take long to fit.
_MOST_REGRESSORS = 20
# A model with this many times the best one's error lacks a state, a delay or the right modes.
_HOPELESS = 1.5
# An ensemble spans the orders whose pilots have at most this many times the best one's error.
_PEER = 1.3
# This many hinge structures are cross-validated.
_FINALISTS = 2
# A richer class of model must lower the error by this share, beyond one standard error.
MARGIN = 0.03
# Overfitting a disturbance does not cut the error this many times.
_UNEXPLAINED = 2.5
# The limits of the search, unless n_modes or max_hinges is given.
MAX_MODES, MAX_HINGES = 8, 10


@dataclass(frozen=True)
class Search:
    """The search for the model, of one of ``kinds``, that best predicts data it has not seen.

    Each nonlinear structure first has a pilot: one fit to all the folds, which flatters it. Only
    the promising ones are cross-validated.

    Attributes
    ----------
    folds : Folds
    kinds : collection of str
    n_modes : int or None
    max_hinges : int or None
    switching : dict
        Arguments for `PWARegressor`.
    n_jobs : int or None
    """

    folds: Folds
    kinds: Collection[Kind]
    n_modes: int | None
    max_hinges: int | None
    switching: dict[str, Any]
    n_jobs: int | None

    def arx(self, grid: Sequence[Lags]) -> list[Candidate]:
        """Validate least-squares ARX on all orders, with the delays that suit the even ones."""

        def validated(lags: Lags) -> Candidate:
            return self._validated(Structure("linear", lags, is_refined=False), attrgetter("arx"))

        even = [validated(lags) for lags in grid if lags.na == max(lags.nb, default=0)]
        delays = {best(even).structure.lags.nk} if even else {lags.nk for lags in grid}
        found = {c.structure.lags: c for c in even if c.structure.lags.nk in delays}
        return [found.get(lags) or validated(lags) for lags in grid if lags.nk in delays]

    def candidates(self, arx: list[Candidate]) -> list[Candidate]:
        """Validate the richer models on the promising orders. The best ARX model comes first."""
        found, orders = [best(arx)], _promising(arx)
        if "linear" in self.kinds and found[0].errors.max() <= LEAST_ERROR:
            return found
        if "linear" in self.kinds and self.folds.horizon is None:
            structures = [Structure("linear", c.structure.lags) for c in (*orders, *found)]
            found += [self._validated(s, attrgetter("linear")) for s in dict.fromkeys(structures)]
        lags = [candidate.structure.lags for candidate in orders]
        if "continuous" in self.kinds and not self._needs_no_hinges(lags):
            found += self._continuous(lags, found)
        if "discontinuous" in self.kinds:
            found += self._discontinuous(lags, found)
        return found

    def chosen(self, candidates: Iterable[Candidate]) -> Candidate:
        """Go from the simplest class of model to the richest, and move on only for a clear gain."""
        classes: dict[tuple[bool, int, bool], list[Candidate]] = {}
        for c in candidates:
            jumps = c.structure.kind == "discontinuous"
            if c.structure.kind in self.kinds and (jumps or c.size <= 2 or c.peers or self.n_modes):
                key = jumps, c.size if jumps else min(c.size, 3), c.structure.is_refined
                classes.setdefault(key, []).append(c)
        simplest, *richer = (best(classes[key]) for key in sorted(classes))
        winner = simplest
        for rival in richer:
            winner = rival if self._replaces(rival, winner, simplest) else winner
        return winner

    def _replaces(self, rival: Candidate, winner: Candidate, simplest: Candidate) -> bool:
        """Tell whether a richer model is worth having in place of the winner so far."""
        if rival.pilot is None:
            return beats(rival, winner)
        gained = simplest.cost - winner.cost
        # An integrator sums up any error that a flexible model makes outside the record. So that
        # must gain more than the first hinges did.
        if np.median(self.folds.growth(simplest)) > 0.5 and winner.cost - rival.cost < gained:
            return False
        # On a short record each fold lacks some rare event, which understates an ensemble. So it
        # need only not lose, if its pilot shows that most of the nonlinearity remains.
        if rival.peers and winner.cost - rival.pilot.cost > max(np.log(_UNEXPLAINED), gained):
            return not beats(winner, rival)
        return beats(rival, winner)

    def _needs_no_hinges(self, orders: list[Lags]) -> bool:
        """Tell whether ARX may be chosen, and leaves white residuals that no hinge explains.

        With white residuals, one-step errors are the likelihood. They then show a nonlinearity
        more surely than a few long runs do, whose errors accumulate like a random walk.
        """
        ends = [self.folds.trainer(Structure("continuous", orders[end])) for end in (0, -1)]
        is_adequate = "linear" in self.kinds and is_white(ends[1].arx, ends[1].runs)
        return is_adequate and not any(map(Trainer.shows_hinges, ends))

    def _continuous(self, orders: list[Lags], rivals: list[Candidate]) -> list[Candidate]:
        """Validate one hinge, two, and the ensemble of larger models, on the best orders."""
        structures = [Structure("continuous", lags) for lags in orders]
        paths = run_jobs(self._hinge_path, map(self.folds.trainer, structures), self.n_jobs)
        pilots = [self._pilot(s, path[-1]) for s, path in zip(structures, paths, strict=True)]
        pilots.sort(key=attrgetter("cost"))
        bar = min((c.cost for c in rivals if c.structure.kind in self.kinds), default=np.inf)
        found, large = [], []
        for pilot in (c for c in pilots[:_FINALISTS] if c.cost < bar - MARGIN):
            structure, limited = pilot.structure, replace(self, max_hinges=pilot.size)
            trainers = [self.folds.trainer(structure, k) for k in self.folds.numbers]
            if pilot.size > 1 and not self.n_modes:
                found.append(self._validated(structure, methodcaller("first_hinges", 1), trainers))
            paths = run_jobs(limited._hinge_path, trainers, self.n_jobs)
            # A fold whose growth has stopped keeps its last model.
            steps = [[path[: n + 1][-1] for path in paths] for n in range(max(map(len, paths)))]
            grown = [self.folds.judged(structure, models) for models in steps]
            found += grown
            large += grown[1:][-2:]
        if large:
            # The linear model breaks the tie if half of the members run away.
            members = large if len(large) % 2 else [*large, best(rivals)]
            errors = self.folds.errors([(c.structure.lags, c.models) for c in members])
            peers = tuple(c.structure for c in pilots if c.cost < pilots[0].cost + np.log(_PEER))
            largest = max(large, key=lambda c: (c.size, -c.cost))
            found.append(replace(largest, errors=errors, peers=peers, pilot=pilots[0]))
        return found

    def _hinge_path(self, trainer: Trainer) -> list[Dynamics]:
        if self.n_modes:
            return [trainer.parallel_hinges(self.n_modes - 1)]
        return trainer.hinge_path(self.max_hinges or MAX_HINGES)

    def _discontinuous(self, orders: list[Lags], rivals: list[Candidate]) -> list[Candidate]:
        """Validate the best pilot's orders and modes, as fitted and as refined."""
        rivals = [c for c in rivals if c.structure.kind in self.kinds]
        structures = [Structure("discontinuous", lags, is_refined=False) for lags in orders[:2]]
        most = self.n_modes or min(MAX_MODES, (self.max_hinges or MAX_HINGES) + 1)
        fit = methodcaller(
            "switched", self.switching | {"n_modes": self.n_modes, "max_modes": most}
        )
        models = run_jobs(fit, map(self.folds.trainer, structures), self.n_jobs)
        pilot = best(map(self._pilot, structures, models))
        if rivals and not pilot.size:
            return []
        found = [self._validated(pilot.structure, methodcaller("repartitioned", pilot.models[0]))]
        if self.folds.horizon is None:
            refined = replace(pilot.structure, is_refined=True)
            trainers = (self.folds.trainer(refined, k) for k in self.folds.numbers)
            models = list(map(Trainer.refined, trainers, found[0].models))
            found.append(self.folds.judged(refined, models))
        return [replace(candidate, pilot=pilot) for candidate in found]

    def _pilot(self, structure: Structure, model: Dynamics) -> Candidate:
        return self.folds.judged(structure, [model] * len(self.folds.numbers))

    def _validated(
        self,
        structure: Structure,
        fit: Callable[[Trainer], Dynamics],
        trainers: Sequence[Trainer] = (),
    ) -> Candidate:
        trainers = trainers or [self.folds.trainer(structure, k) for k in self.folds.numbers]
        return self.folds.judged(structure, run_jobs(fit, trainers, self.n_jobs))


def best(candidates: Iterable[Candidate]) -> Candidate:
    """Return the candidate of least cost."""
    return min(candidates, key=attrgetter("cost"))


def beats(rival: Candidate, simpler: Candidate) -> bool:
    """Tell whether the mean or the median gain on the folds is clear by one standard error.

    The mean shows a gain on rare events. The median overlooks the one fold that holds the record's
    extremes, to which a model without that fold must extrapolate.
    """
    gains = simpler.costs - rival.costs
    root = np.sqrt(gains.shape[1])
    means = gains.mean(axis=1) - gains.std(axis=1, ddof=1) / root
    medians = np.quantile(gains, 0.5 - 0.5 / root, axis=1)
    return bool((np.maximum(means, medians) > MARGIN).all())


def _promising(arx: list[Candidate]) -> list[Candidate]:
    """Return ARX models of some low orders that are not hopeless, from the smallest."""

    def distance(candidate: Candidate, na: int, nb: int) -> tuple[int, float]:
        lags = candidate.structure.lags
        return abs(lags.na - na) + abs(max(lags.nb, default=nb) - nb), candidate.cost

    arx = arx[:1] + [c for c in arx if c.structure.lags.n_regressors <= _MOST_REGRESSORS]
    nearest = [min(arx, key=partial(distance, na=na, nb=nb)) for na, nb in _ORDERS]
    kept = {c.structure: c for c in nearest if c.cost < best(nearest).cost + np.log(_HOPELESS)}
    return list(kept.values())
