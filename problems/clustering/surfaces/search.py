"""From fused arcs to whole surfaces.

One arc says little of the rest of its curve, but two arcs of a curve determine it. So the
candidates are the fits of all pairs of arcs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from proxfuse import Array, Graph, Indices

from ..frame import spread_sample
from ..polynomials import vanishing
from .mixture import Scored, SurfaceEM, log_gaussian

_MAX_ARCS = 80
_MAX_SURFACES = 20
_ROUNDS = 4
_TRIALS = 3  # Of the best candidates, each refined before one is taken.
_LEEWAY = 2.0  # A candidate is judged at this multiple of the noise, as it is yet to be refined.
_LEAST_LOG = -30.0  # Far below any outlier's density, and far above where float32 underflows.
_PURITY = 0.7  # The least mean certainty with which a surface holds its samples from others.
_MAX_MOVES, _LEAST_GAIN = 30, 2.0


def find_surfaces(
    em: SurfaceEM, graph: Graph, groupings: Indices, noise: float, n_surfaces: int | None
) -> Scored:
    """Search from the arcs in the rows of ``groupings``, and again from those of each result.

    A wrong mixture still follows the true curves for long stretches, which make better arcs.
    """
    fits: list[Scored] = []
    for _ in range(_ROUNDS):
        fits.append(_Search(em, _candidates(em, groupings), noise, n_surfaces).best())
        if len(fits) > 1 and abs(fits[-1].score - fits[-2].score) < _LEAST_GAIN:
            break
        labels, noise = fits[-1].mixture.assign(em.samples) + 1, fits[-1].mixture.noise
        groupings = np.array([labels, graph.components(np.equal(*labels[graph.edges.T]))])
    return max(fits, key=lambda fit: fit.score)


def _candidates(em: SurfaceEM, groupings: Indices) -> Array:
    n_samples, n_features = em.samples.values.shape
    arcs = [row == np.flatnonzero(np.bincount(row) >= n_features)[:, None] for row in groupings]
    members = np.unique(np.vstack([*arcs, np.ones(n_samples, bool)]), axis=0)
    chosen = spread_sample(np.argsort(members.sum(axis=1), kind="stable"), _MAX_ARCS)
    moments = em.samples.moments(members[chosen].astype(float))
    first, second = np.triu_indices(len(moments))
    return vanishing(moments[first] + moments[second])[1]


@dataclass(frozen=True)
class _Search:
    em: SurfaceEM
    candidates: Array
    noise: float
    n_surfaces: int | None

    def best(self) -> Scored:
        """Add surfaces while that pays, then take the first move that helps until none does."""
        fit = self._extended(self.candidates[:0])
        while len(fit.memberships) < (self.n_surfaces or _MAX_SURFACES):
            larger = self._extended(fit.mixture.coefficients)
            if self.n_surfaces is None and larger.score <= fit.score:
                break
            fit = larger
        for _ in range(_MAX_MOVES):
            target = fit.score + _LEAST_GAIN
            better = next((move for move in self._moves(fit) if move.score > target), None)
            if better is None:
                break
            fit = better
        return fit

    def _moves(self, fit: Scored) -> Iterator[Scored]:
        """Yield the mixtures with one surface dropped or replaced, the smallest first."""
        for gone in np.argsort(fit.memberships.sum(axis=1)):
            kept = np.delete(fit.mixture.coefficients, gone, axis=0)
            if self.n_surfaces is None and len(kept):
                yield self._refined(kept)
            yield self._extended(kept)

    def _extended(self, surfaces: Array) -> Scored:
        """Add the candidate that explains most of what ``surfaces`` do not, and refine."""
        rest = self.em.expect(surfaces, np.ones(len(surfaces) + 1), self.noise).log_likelihoods
        odds = self._densities * (np.exp(-rest) / (len(surfaces) + 1)).astype(np.float32)
        best = np.argsort(-np.log1p(odds).sum(axis=1), kind="stable")[:_TRIALS]
        fits = [self._refined(np.vstack([surfaces, self.candidates[j]])) for j in best]
        return max(fits, key=lambda fit: fit.score)

    def _refined(self, surfaces: Array) -> Scored:
        """Run EM, and rule out layers on one surface, which uneven noise would reward."""
        fit = self.em.refine(surfaces, self.noise)
        overlaps = fit.memberships @ fit.memberships.T
        layered = (overlaps.diagonal() < _PURITY * overlaps.sum(axis=1)).any()
        return fit._replace(score=-np.inf) if layered and self.n_surfaces is None else fit

    @cached_property
    def _densities(self) -> Array:
        logs = log_gaussian(self.em.samples.distances(self.candidates), _LEEWAY * self.noise)
        densities = np.exp(logs.clip(_LEAST_LOG)) / self.em.areas(self.candidates)[:, None]
        return np.asarray(densities, np.float32)
