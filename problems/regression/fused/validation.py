"""Choosing the settings of the network lasso by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from proxfuse import Array, Indices

from ...parallel import run_jobs
from .network_lasso import NetworkLasso, Solution
from .places import Places

# The numbers of nearest nodes that a prediction may average.
COUNTS = (1, 3, 8, 20, 50)
# A fifth of the samples is held out at a time, until this many have been.
_FOLDS, _HELD_OUT = 5, 5000
# Solves that only rank settings, or only give weights, need not be precise.
ROUGH_TOL = 3e-3
# Two held-out losses are tied within this share of what is explained or unexplained, if less.
_TIED = 0.01
# λ moves by these factors before and after reweighting, at most so often in each direction.
_STEP, _LONG_STEP, _MAX_STEPS = 2.0, 6.0, 12


@dataclass(frozen=True)
class ValidationPath:
    """For each λ that was tried, the number of one fold's groups and the mean held-out loss."""

    lams: Array
    n_groups: Indices
    losses: Array


class Trial(NamedTuple):
    """The folds' solutions at one λ, and their mean held-out loss with ``n_averaged`` nodes.

    Another loss within ``margin`` of it is tied with it.
    """

    loss: float
    lam: float
    n_averaged: int
    solutions: Sequence[Solution]
    margin: float


class Choice(NamedTuple):
    """The settings of the final fit: ``lams`` has one for each solve, reweighted in between."""

    slope_weight: float
    lams: list[float]
    n_averaged: int
    path: ValidationPath | None


def choose(
    lasso: NetworkLasso,
    places: Places | None,
    lam: float,
    slope_weights: Sequence[float],
    reweight: int | None,
    refit: bool,
    rng: np.random.RandomState,
    n_jobs: int | None,
) -> Choice:
    """Search from ``lam`` at each slope weight, and then again after each round of reweighting.

    Without a number of rounds, there are two if the first lowers the held-out loss.
    """
    size = len(lasso.targets)
    parts = np.array_split(rng.permutation(size), min(_FOLDS, size))
    parts = parts[: -(-_FOLDS * _HELD_OUT // size)]

    def search_at(slope_weight: float) -> _Search:
        whole, everyone = replace(lasso, slope_weight=slope_weight), np.arange(size)
        folds = [_Fold(whole.on(np.delete(everyone, p)), whole.on(p), places) for p in parts]
        return _Search(folds, [lasso.graph.weights] * len(folds), refit, n_jobs)

    search = search_at(slope_weights[0])
    best = search.run(search.trial(lam), _STEP)
    for rival in map(search_at, slope_weights[1:]):
        # Stiffer slopes need less λ. They are pursued only if they are nearly as good there.
        if (first := rival.trial(best.lam / _STEP)).loss <= best.loss + 3 * best.margin:
            found = rival.run(first, _STEP)
            search, best = (rival, found) if found.loss < best.loss else (search, best)
    lams, path = [best.lam], search.path()
    for _ in range(2 if reweight is None else reweight):
        weights = [lasso.reweighted(solution) for solution in best.solutions]
        later = _Search(search.folds, weights, refit, n_jobs)
        # The loss is now flat over a wide range of λ, and the larger λ has fewer groups.
        found = later.run(later.trial(_LONG_STEP * best.lam, best), _LONG_STEP, prefer_larger=True)
        if reweight is None and len(lams) == 1 and later.path().losses.min() >= best.loss:
            break
        lams.append((best := found).lam)
    return Choice(search.folds[0].training.slope_weight, lams, best.n_averaged, path)


class _Fold(NamedTuple):
    training: NetworkLasso
    test: NetworkLasso
    places: Places | None

    def deviances(self, laws: Array) -> Array:
        """Return the held-out loss of a constant and for each of `COUNTS`, less the least possible.

        On a user's graph nothing is averaged, so one loss follows the constant's.
        """
        test, places = self.test, self.places
        if places is None:
            outputs = np.einsum("np,np->n", laws[test.nodes], test.regressors)[None]
        else:
            known = np.unique(self.training.nodes)
            outputs = replace(places, points=places.points[known]).interpolated(
                laws[known], places.points[test.nodes], test.regressors, COUNTS
            )
        loss, constant = test.loss(None, test.targets), np.full_like(outputs[0], outputs.mean())
        least = float(loss(loss.prox(constant, 1e30)))
        return np.array([loss(values) - least for values in (constant, *outputs)])


@dataclass
class _Search:
    """A line search over λ, with the edges of each fold weighted in its own way."""

    folds: Sequence[_Fold]
    weights: Sequence[Array]
    refit: bool
    n_jobs: int | None
    tried: dict[float, tuple[int, float]] = field(default_factory=dict)

    def trial(self, lam: float, start: Trial | None = None) -> Trial:
        """Solve every fold at ``lam``, and record the held-out loss."""

        def job(number: int) -> tuple[Solution, Array]:
            lasso, weights = self.folds[number].training, lam * self.weights[number]
            found = lasso.solve(weights, ROUGH_TOL, start and start.solutions[number])
            final = lasso.refitted(weights, found, ROUGH_TOL) if self.refit else found
            return found, self.folds[number].deviances(final.laws)

        solutions, losses = zip(*run_jobs(job, range(len(self.folds)), self.n_jobs), strict=True)
        null, *means = np.sum(losses, axis=0) / sum(len(fold.test.targets) for fold in self.folds)
        loss, count = min(zip(means, COUNTS, strict=False))
        self.tried[lam] = solutions[0].groups.max() + 1, loss
        return Trial(loss, lam, count, solutions, _TIED * max(min(loss, null - loss), 0))

    def run(self, best: Trial, step: float, prefer_larger: bool = False) -> Trial:
        """Multiply or divide λ by ``step``, until the best value has a worse one on either side."""
        n_components = self.folds[0].training.graph.components().max() + 1

        def is_fused(found: Trial) -> bool:
            return all(solution.groups.max() < n_components for solution in found.solutions)

        def is_as_good(found: Trial) -> bool:
            return bool(found.loss <= self.path().losses.min() + prefer_larger * found.margin)

        for factor in (step, 1 / step):
            last = best
            for _ in range(_MAX_STEPS):
                if np.isclose([*self.tried], last.lam * factor, atol=0).any():
                    break
                if factor > 1 and is_fused(last):
                    break
                last = self.trial(last.lam * factor, last)
                if is_as_good(last) if factor > 1 else not is_as_good(best):
                    best = last
                elif not is_fused(last):  # Where all is fused, the loss says nothing of smaller λ.
                    break
        return best

    def path(self) -> ValidationPath:
        """Return what has been tried."""
        n_groups, losses = zip(*(self.tried[lam] for lam in sorted(self.tried)), strict=True)
        return ValidationPath(np.sort([*self.tried]), np.array(n_groups), np.array(losses))
