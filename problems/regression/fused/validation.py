"""Choosing the settings of the network lasso by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
# Solves that only rank settings need not be precise.
_TOL = 1e-3
# Two held-out losses are tied within this share of what is explained or unexplained, if less.
_TIED = 0.01
# The search takes at most so many steps in each direction.
_MAX_STEPS = 12


@dataclass(frozen=True)
class ValidationPath:
    """For each λ that was tried, the number of one fold's groups and the mean held-out loss."""

    lams: Array
    n_groups: Indices
    losses: Array


class Trial(NamedTuple):
    """The folds' solutions at one λ, and their mean held-out loss with ``count`` nodes averaged."""

    loss: float
    lam: float
    count: int
    solutions: Sequence[Solution]
    margin: float


class Choice(NamedTuple):
    """The settings of the final fit: ``lams`` has one for each solve, reweighted in between."""

    slope_weight: float
    lams: list[float]
    count: int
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
    size, searches = len(lasso.targets), []
    parts = np.array_split(rng.permutation(size), min(_FOLDS, size))
    parts = parts[: -(-_FOLDS * _HELD_OUT // size)]
    for weight in slope_weights:
        whole = replace(lasso, slope_weight=weight)
        folds = [_Fold(whole.on(np.delete(np.arange(size), p)), whole.on(p), places) for p in parts]
        best, path = _search(folds, [lasso.graph.weights] * len(folds), lam, None, refit, n_jobs)
        searches.append((best, path, folds, weight))
        lam = best.lam
    best, path, folds, weight = min(searches, key=lambda search: search[0].loss)
    lams = [best.lam]
    for _ in range(2 if reweight is None else reweight):
        weights = [lasso.reweighted(solution) for solution in best.solutions]
        found = _search(folds, weights, best.lam, best, refit, n_jobs)
        if reweight is None and len(lams) == 1 and found[1].losses.min() >= best.loss:
            break
        best, path = found
        lams.append(best.lam)
    return Choice(weight, lams, best.count, path)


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
        return np.array([*map(loss, [constant, *outputs])]) - loss(loss.prox(constant, 1e30))


def _search(
    folds: Sequence[_Fold],
    weights: Sequence[Array],
    lam: float,
    start: Trial | None,
    refit: bool,
    n_jobs: int | None,
) -> tuple[Trial, ValidationPath]:
    """Double or halve ``lam`` until the best value has a worse one on either side.

    After reweighting, which ``start`` led to, the loss is flat over a wide range of λ. The steps
    are then longer, and the largest λ that ties with the best is chosen, for its fewer groups.
    """
    step, tied = (2.0, 0) if start is None else (4.0, _TIED)
    n_components = folds[0].training.graph.components().max() + 1
    tried: dict[float, tuple[int, float]] = {}

    def trial(lam: float, start: Trial | None) -> Trial:
        def job(number: int) -> tuple[Solution, Array]:
            lasso, scaled = folds[number].training, lam * weights[number]
            found = lasso.solve(scaled, _TOL, start and start.solutions[number])
            final = lasso.refitted(scaled, found, _TOL) if refit else found
            return found, folds[number].deviances(final.laws)

        solutions, losses = zip(*run_jobs(job, range(len(folds)), n_jobs), strict=True)
        null, *means = np.sum(losses, axis=0) / sum(len(fold.test.targets) for fold in folds)
        loss, count = min(zip(means, COUNTS, strict=False))
        tried[lam] = solutions[0].groups.max() + 1, loss
        return Trial(loss, lam, count, solutions, tied * max(min(loss, null - loss), 0))

    def is_as_good(found: Trial) -> bool:
        return found.loss <= min(loss for _, loss in tried.values()) + found.margin

    def is_fused(found: Trial) -> bool:
        return all(solution.groups.max() < n_components for solution in found.solutions)

    best = trial(lam if start is None else step * lam, start)
    for factor in (step, 1 / step):
        last = best
        for _ in range(_MAX_STEPS):
            if last.lam * factor in tried or (factor > 1 and is_fused(last)):
                break
            last = trial(last.lam * factor, last)
            if is_as_good(last) if factor > 1 else not is_as_good(best):
                best = last
            elif not is_fused(last):  # Where all is fused, the loss says nothing of smaller λ.
                break
    n_groups, losses = zip(*(tried[lam] for lam in sorted(tried)), strict=True)
    return best, ValidationPath(np.sort([*tried]), np.array(n_groups), np.array(losses))
