"""The route from samples to a discontinuous map: start, search on growing samples, polish."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from proxfuse import Array, Indices, knn_graph

from ..models.partition import PiecewiseAffine
from ..models.samples import Coordinates, Samples
from ..parallel import without_openmp
from ..pipeline.fusion import FusionPath
from .candidates import Candidate, hardened, largest_groups
from .convex_step import fused_groupings
from .mixture import Mixture, mixture_of_groups
from .search import Search, polished, shared_laws

_NEIGHBOURS = 6
# Fused groups are only candidates, which are refitted, so a loose solve serves.
_TOL = 1e-3
# The starts see this many samples, or more if there are many parameters to determine.
_START_SIZE, _START_PER_PARAMETER = 1000, 10
_USUAL_MODES = 10
# A second search, on at most this many samples, finds the modes that are too rare for the first.
_SEARCH_SIZE = 20_000
# The gate's Newton system has (modes × switching features)² entries, and each sample adds to it.
MAX_FEATURES = 100
_KMEANS_COUNTS = (2, 3, 4, 6, 8, 12)


class Starts(NamedTuple):
    """A random order of the samples, the first of them, and a row of labels for each grouping."""

    order: Indices
    samples: Samples
    path: FusionPath | None
    groupings: Indices


@dataclass(frozen=True)
class Route:
    """The settings of `PWARegressor` that concern a discontinuous map."""

    n_modes: int | None = None
    max_modes: int = 20
    lam: float | None = None
    reweight: int = 0
    init: str = "fusion"
    refine: bool = True
    n_jobs: int | None = None

    def fit(
        self, samples: Samples, coordinates: Coordinates, rng: np.random.RandomState
    ) -> tuple[Candidate, FusionPath | None]:
        """Return the model for all the samples, and the path if one was solved."""
        finalists, winner, path = self.finalists(samples, coordinates, rng)
        if winner != (self.n_modes or winner):
            raise ValueError(
                f"n_modes={self.n_modes}, but only {winner} could be formed from "
                f"n_samples={len(samples)}: each needs {samples.min_size} samples in a region of "
                "its own. Lower n_modes, or leave it None."
            )
        mixture = finalists[winner].mixture
        if not self.refine:
            return hardened(samples, mixture), path
        ties = shared_laws(samples, hardened(samples, mixture))
        return polished(samples, replace(mixture, ties=ties)), path

    def finalists(
        self, samples: Samples, coordinates: Coordinates, rng: np.random.RandomState
    ) -> tuple[dict[int, Candidate], int, FusionPath | None]:
        """Return the best candidate for each number of modes met, the chosen number, the path."""
        limit = self.n_modes or self.max_modes
        one_group = np.zeros(len(samples), np.intp)
        if limit == 1 or len(samples) < 2 * samples.min_size or samples.switches.shape[1] == 1:
            whole = mixture_of_groups(samples, _first_rows(samples), one_group)
            return {1: hardened(samples, whole)}, 1, None
        if samples.n_regressors > MAX_FEATURES + 1:
            raise ValueError(
                f"X has {samples.n_regressors - 1} independent features, above the limit of "
                f"{MAX_FEATURES} for several modes. Select fewer features."
            )
        order, first, path, groupings = self.starts(samples, coordinates, rng)
        most_groups = max(limit, self.max_modes)
        starts = [largest_groups(labels, first.min_size, most_groups) for labels in groupings]
        if not self.refine:
            found = [_separated(first, largest_groups(labels, 1, limit)) for labels in starts]
            best = min(found, key=lambda c: (c.n_modes < (self.n_modes or 0), c.cost))
            return {best.n_modes: best}, best.n_modes, path
        if self.lam is not None and path is not None and self.n_modes is None:
            limit = min(limit, int(path.n_groups[0]))

        search = Search(first, self.n_modes, limit, self.n_jobs)
        best = search.run([one_group[: len(first)], *starts], _first_rows(first))
        is_full = self.n_modes is None and best.n_modes == limit
        if len(first) < min(len(samples), _SEARCH_SIZE) and not is_full:
            second = samples.take(np.sort(order[:_SEARCH_SIZE]))
            search = Search(second, self.n_modes, limit, self.n_jobs)
            best = search.resume(hardened(second, best.mixture))
        return search.best, best.n_modes, path

    def starts(
        self, samples: Samples, coordinates: Coordinates, rng: np.random.RandomState
    ) -> Starts:
        """Draw some of the samples, and group them in several ways."""
        wanted = _START_PER_PARAMETER * samples.n_regressors * max(self.n_modes or 0, _USUAL_MODES)
        order = rng.permutation(len(samples))
        first = samples.take(np.sort(order[: max(wanted, _START_SIZE)]))
        return Starts(order, first, *self._groupings(first, coordinates, rng))

    def _groupings(
        self, samples: Samples, coordinates: Coordinates, rng: np.random.RandomState
    ) -> tuple[FusionPath | None, Indices]:
        points = samples.switches[:, :-1]
        if self.init == "fusion":
            graph = knn_graph(points, min(_NEIGHBOURS, len(samples) - 1))
            units = coordinates.output_units
            return fused_groupings(samples, graph, self.lam, self.reweight, units, _TOL)
        from sklearn.cluster import KMeans  # Slow to import, and seldom used.

        most = min(len(np.unique(points, axis=0)), len(samples) // samples.min_size)
        counts = sorted({min(count, most) for count in (*_KMEANS_COUNTS, self.n_modes or 2)})
        with without_openmp():
            groupings = [KMeans(count, random_state=rng).fit_predict(points) for count in counts]
        return None, np.array(groupings, np.intp)


def scaled_map(mixture: Mixture, coordinates: Coordinates) -> PiecewiseAffine:
    """Return the mixture's piecewise-affine map between the scaled data."""
    score_coef = mixture.gate[:, :-1] @ coordinates.to_switches.T
    return PiecewiseAffine(*coordinates.scaled_laws(mixture.laws), score_coef, mixture.gate[:, -1])


def _first_rows(samples: Samples) -> Array:
    """Weigh the rows against the single law, which is zero and leaves errors of unit variance."""
    law = np.zeros((1, samples.n_regressors, len(samples.floor)))
    return samples.weighted_rows(law, np.zeros(len(samples), np.intp), np.ones(len(samples.floor)))


def _separated(samples: Samples, labels: Indices) -> Candidate:
    """Take the groups as they are, and part them by logistic regression."""
    from sklearn.linear_model import LogisticRegression  # Slow to import, and seldom used.

    mixture = mixture_of_groups(samples, _first_rows(samples), labels)
    if labels.max() > 0:
        classifier = LogisticRegression(C=len(samples), solver="newton-cg")
        classifier.fit(samples.switches[labels >= 0, :-1], labels[labels >= 0])
        gate = np.column_stack([classifier.coef_, classifier.intercept_])
        mixture = replace(mixture, gate=gate if len(gate) > 1 else np.vstack([-gate, gate]))
    return hardened(samples, mixture)
