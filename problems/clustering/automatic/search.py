"""The search for the best mixture: refine many starts, then add, drop and merge subspaces."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations

import numpy as np
from scipy.special import expit, softmax

from proxfuse import Array

from ...parallel import run_jobs
from .criterion import Criterion
from .family import Family, separate_fits
from .mixture import Mixture, outlier_log_density
from .refinement import Fit, refine, widened

# A proposal is refitted this often to the samples that it explains, at these prior odds. It has
# moderately heavy tails, since it is first fitted to a small patch.
_GROWTH_STEPS = 2
_PROPOSED_ODDS = 0.2
_PROPOSED_TAIL = 10.0
_TRIES = 3  # Of each kind of move, the most promising few are refined.
_FLAT = 2.0  # Rougher subspaces than this nearly fill the space, so any two seem to coincide.
_FIRST_TRIES = 8  # The first subspace is the hardest to tell from a thick slab of everything.
_PATIENCE = 2  # Subspaces are added until so many in a row have not paid.
_MIN_GAIN = 0.5  # Smaller gains in the score come from where EM happened to stop.
_MAX_OVERLAP = 0.5  # Proposals that claim more of the same samples than this count as one.


@dataclass
class Search:
    """Refines starts on the coordinates ``Z``, and keeps every fit to choose from.

    A start is a k × N array of memberships.
    """

    Z: Array
    family: Family
    n_clusters: int | None
    n_jobs: int | None
    fits: list[Fit] = field(default_factory=list)

    @property
    def criterion(self) -> Criterion:
        """The criterion, calibrated on the fits so far."""
        return Criterion.calibrated(self.fits, self.family, self.n_clusters)

    def best(self) -> Fit:
        """Return the best fit so far."""
        return self.criterion.best(self.fits)

    def try_starts(self, starts: Iterable[Array]) -> list[Fit]:
        """Refine each start."""
        job = partial(_settle, self.Z, self.family, self.n_clusters is None)
        fits = run_jobs(job, starts, self.n_jobs)
        self.fits += fits
        return fits

    def climb(self, cuts: Callable[[int], list[Array]]) -> Fit:
        """Try the cuts into 2, 3, ... parts until more parts have stopped paying."""
        count = 1
        while count < self.best().count + _PATIENCE:
            count += 1
            self.try_starts(cuts(count))
        return self.best()

    def improve(self, groups: Array, cuts: Callable[[int], list[Array]]) -> Fit:
        """Add and drop subspaces for as long as that improves on the best fit, and return it.

        Parameters
        ----------
        groups : ndarray of shape (n_groups, N)
            Memberships of groups of samples, each of which proposes a subspace.
        cuts : callable
            Given k, returns further starts with k subspaces.
        """
        broad = outlier_log_density(self.Z, self.family.spread)
        proposals = self._proposals(groups, broad)
        if self.family.is_crowded:  # Cuts are poor starts here, so build up from nothing too.
            first = self.try_starts(_additions(groups[:0], broad, proposals, _FIRST_TRIES))
            self._grow(max(first, key=self.criterion.score), proposals, cuts)
        while True:
            fit = self.best()
            larger = self._grow(fit, proposals, cuts)
            self.try_starts([*self._removals(larger), widened(self.Z, fit.mixture)])
            if fit.count > (self.n_clusters or 1):
                self.try_starts(self._removals(fit))
            criterion, best = self.criterion, self.best()
            if criterion.score(best) < criterion.score(fit) + _MIN_GAIN:
                return best

    def _grow(self, fit: Fit, proposals: Array, cuts: Callable[[int], list[Array]]) -> Fit:
        """Add subspaces one by one, and return the fit with one more than seems right."""
        chain = [fit]
        while True:
            starts = _additions(fit.memberships, fit.log_likelihoods, proposals)
            if self.n_clusters is None:
                starts += cuts(fit.count + 1)
            larger = [child for child in self.try_starts(starts) if child.count > fit.count]
            criterion = self.criterion
            if larger:
                chain.append(fit := max(larger, key=criterion.score))
            peak = criterion.best(chain).count
            if not larger or fit.count >= peak + (1 if self.n_clusters else _PATIENCE):
                return next((link for link in chain if link.count > peak), fit)

    def _proposals(self, groups: Array, broad: Array) -> Array:
        """Return the log-density of the subspace that each group grows into, on its own."""
        for _ in range(1 + _GROWTH_STEPS):
            local = separate_fits(self.Z, self.family, groups, groups.sum(axis=1))
            stretched = np.maximum(local.extents, local.axes**2 @ self.family.spread)
            shares = np.ones(len(groups) + 1)
            local = replace(local, extents=stretched, shares=shares, tail=_PROPOSED_TAIL)
            densities = local.log_joint(self.Z)[:-1]
            groups = expit(densities - broad + np.log(_PROPOSED_ODDS))
        return np.asarray(densities)

    def _removals(self, fit: Fit) -> list[Array]:
        """Return starts with one subspace fewer: those that would be missed the least."""
        log_joint = fit.mixture.log_joint(self.Z)
        ranked = np.sort(log_joint, axis=0)
        losses = np.bincount(log_joint.argmax(axis=0), ranked[-1] - ranked[-2], len(log_joint))
        least = np.argsort(losses[:-1])[: _TRIES if fit.count > 1 else 0]
        return [softmax(np.delete(log_joint, j, axis=0), axis=0)[:-1] for j in least]


def _additions(
    memberships: Array, log_likelihoods: Array, proposals: Array, tries: int = _TRIES
) -> list[Array]:
    """Return starts with one more subspace: the proposals that raise the likelihood the most."""
    share = 1 / (len(memberships) + 2)
    kept = np.log1p(-share) + log_likelihoods
    mixed = np.logaddexp(kept, np.log(share) + proposals)
    chosen: list[Array] = []
    for claim in -np.expm1(kept - mixed)[np.argsort(-mixed.sum(axis=1))]:
        if len(chosen) < tries and all(_distinct(claim, other) for other in chosen):
            chosen.append(claim)
    return [np.vstack([memberships * (1 - claim), claim]) for claim in chosen]


def _distinct(first: Array, second: Array) -> bool:
    return bool(np.minimum(first, second).sum() < _MAX_OVERLAP * np.maximum(first, second).sum())


def _settle(Z: Array, family: Family, merge: bool, memberships: Array) -> Fit:
    """Refine a start; with ``merge``, join components that are patches of one subspace."""
    fit = refine(Z, family, memberships)
    while merge and fit.mixture.roughness() < _FLAT and (pair := _patches(fit.mixture)):
        joined = fit.memberships[pair].sum(axis=0)
        fit = refine(Z, family, np.vstack([np.delete(fit.memberships, pair, axis=0), joined]))
    return fit


def _patches(mixture: Mixture) -> list[int]:
    """Return two components that one subspace holds to within their noise, if there are any."""
    spans = mixture.axes * np.sqrt(mixture.extents - mixture.noise[:, None])[:, :, None]
    for pair in map(list, combinations(range(len(spans)), 2)):
        shares, means = mixture.shares[pair], mixture.means[pair]
        offsets = means - shares @ means / shares.sum()
        both = np.concatenate([spans[pair], offsets[:, None]], axis=1)
        weighted = np.vstack(list(both * np.sqrt(shares)[:, None, None]))
        basis = np.linalg.svd(weighted, full_matrices=False).Vh[: mixture.dims[pair].max()]
        excess = ((both - both @ basis.T @ basis) ** 2).sum(axis=(1, 2))
        if (excess < mixture.noise[pair]).all():
            return pair
    return []
