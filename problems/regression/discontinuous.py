"""The discontinuous map of `PWARegressor`: fuse, search on ever more samples, and polish."""

import warnings
from dataclasses import dataclass, replace
from math import isqrt

import numpy as np

from proxfuse import Array, Engine, Indices

from ..models.affine import Laws
from ..models.grams import pooling_losses
from ..models.samples import Samples
from ..parallel import without_openmp
from ..pipeline.criterion import complexity_penalty
from ..pipeline.fusion import FusionPath
from ..pipeline.labels import memberships_of
from .convex_step import fused_groupings
from .partition_search import Partition, PartitionSearch, resumed

# The gate's Newton system has (modes × switching features)² entries, and each sample adds to it.
MAX_FEATURES = 100
# A start has at most so many groups. The search adds any modes that it lacks.
_START_GROUPS = 20
_KMEANS_COUNTS = (2, 3, 4, 6, 8, 12)
# The final gate's ridge, times N². It blurs a boundary over the gaps between samples.
_RIDGE = 10.0
# Of a law's difference from the single law, whose errors have unit variance. This weak prior
# settles the slopes along which a mode's own samples do not vary.
_PRIOR_VARIANCE = 100.0


@dataclass(frozen=True)
class Procedure:
    """The settings of `PWARegressor` that concern a discontinuous map."""

    n_modes: int | None
    max_modes: int | None
    lam: float | None
    reweight: int
    init: str
    refine: bool
    solver: Engine | None
    n_jobs: int | None

    def fit(
        self, samples: Samples, units: Array, rng: np.random.RandomState
    ) -> tuple[Partition, FusionPath | None]:
        """Return the model of all the samples, and the path if one was solved."""
        search, path = self.search(samples, units, rng)
        best = search.best
        if best.count != (self.n_modes or best.count):
            raise ValueError(
                f"n_modes={self.n_modes}, but only {best.count} could be formed from "
                f"n_samples={len(samples)}: each needs {samples.min_size} samples in a region of "
                "its own. Lower n_modes, or leave it None."
            )
        if not (self.n_modes or self.max_modes) and best.count >= _default_limit(search.samples):
            warnings.warn(
                f"The search stopped at {best.count} modes, as it does on a smooth function with "
                "little noise. Choose a size with max_modes, or pass continuous=True.",
                stacklevel=4,
            )
        if search.samples is not samples:
            best = PartitionSearch(samples).sharpened(best.laws, best.gate)
        return (polished(samples, best) if self.refine else best), path

    def search(
        self, samples: Samples, units: Array, rng: np.random.RandomState
    ) -> tuple[PartitionSearch, FusionPath | None]:
        """Return a finished search, which holds the best model for each number of modes met."""
        stages = samples.stages(rng, self.n_modes or 0)
        first, limit = next(stages), self.n_modes or self.max_modes
        search = self._search(first, limit)
        search.offer([weights := first.first_weights()])
        if limit == 1 or len(samples) < 2 * samples.min_size or samples.switches.shape[1] == 1:
            return search, None
        if samples.n_regressors > MAX_FEATURES + 1:
            raise ValueError(
                f"X has {samples.n_regressors - 1} independent features, above the limit of "
                f"{MAX_FEATURES} for several modes. Select fewer features."
            )
        path, groupings = self._groupings(first, units, rng)
        most = max(self.n_modes or 0, _START_GROUPS) if self.refine else limit or _START_GROUPS
        distinct = {labels.tobytes(): labels for labels in groupings}.values()
        starts = [memberships_of(labels, first.min_size, most) * weights for labels in distinct]
        starts = [start for start in starts if len(start) > 1]
        if not self.refine:
            if starts:
                search.fits.clear()
            for start in starts:
                search.keep(search.separated(start))
            return search, path
        if self.lam is not None and path is not None and self.n_modes is None:
            limit = search.max_components = min(limit or len(first), int(path.n_groups[0]))

        best = search.run(starts)
        for stage in stages if self.n_modes or best.count != limit else ():
            search = self._search(stage, limit)
            search.keep(best := search.sharpened(best.laws, best.gate))
            best = search.run([best.memberships()])
        return search, path

    def _search(self, samples: Samples, limit: int | None) -> PartitionSearch:
        limit = limit or _default_limit(samples)
        return PartitionSearch(
            samples, n_components=self.n_modes, max_components=limit, n_jobs=self.n_jobs
        )

    def _groupings(
        self, samples: Samples, units: Array, rng: np.random.RandomState
    ) -> tuple[FusionPath | None, Indices]:
        if self.init == "fusion":
            return fused_groupings(samples, self.lam, self.reweight, self.solver, units)
        from sklearn.cluster import KMeans  # Slow to import, and seldom used.

        points = samples.switches[:, :-1]
        most = min(len(np.unique(points, axis=0)), len(samples) // samples.min_size)
        counts = sorted({min(count, most) for count in (*_KMEANS_COUNTS, self.n_modes or 2)})
        with without_openmp():
            groupings = [KMeans(count, random_state=rng).fit_predict(points) for count in counts]
        return None, np.array(groupings, np.intp)


def polished(samples: Samples, found: Partition) -> Partition:
    """Centre the boundaries, and pool the laws that cannot be told apart."""
    return _with_shared_laws(samples, _centred(PartitionSearch(samples), found))


def _default_limit(samples: Samples) -> int:
    """Return 2√N. With no limit, noise-free smooth data would get a mode for every few samples."""
    return 2 * isqrt(len(samples))


def _centred(search: PartitionSearch, found: Partition) -> Partition:
    """Centre the boundaries in the gaps between the modes' samples.

    A soft gate lies nearer the middle of a gap than a sharp one, which the closest few samples
    decide. It is taken if it separates the samples as well.
    """
    size = len(search.samples)
    prior = replace(search.gate, ridge=_RIDGE / size**2)
    fit = resumed(replace(search.em, prior=prior, tol=3e-6), found.laws, found.gate)
    softer = search.sharpened(fit.parameters, fit.mixing)
    is_as_good = softer.score > found.score - complexity_penalty(1, size)
    return softer if is_as_good and softer.count == found.count else found


def _with_shared_laws(samples: Samples, found: Partition) -> Partition:
    """Pool the modes' laws, two at a time, while that loses less than a law's penalty."""
    grams = samples.model.statistics(samples.table, found.memberships(), None)
    ties, size = np.arange(found.count), samples.n_regressors
    penalty = complexity_penalty(found.laws.coef[0].size, len(samples))
    while (losses := pooling_losses(grams, found.laws.variance)).min() < penalty:
        i, j = np.unravel_index(losses.argmin(), losses.shape)
        grams[i] += grams[j]
        grams = np.delete(grams, j, axis=0)
        ties = np.where(ties == j, i, ties - (ties > j))
    grams[:, :size, :size] += found.laws.variance.min() / _PRIOR_VARIANCE * np.eye(size)
    coef, variance = samples.model.estimate(grams)
    return found._replace(laws=Laws(coef[ties], variance))
