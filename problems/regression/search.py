"""Choosing the modes: refine each start, then merge and split while the cost falls."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from proxfuse import Array, Indices

from ..models.samples import Samples
from ..parallel import run_jobs
from .candidates import Candidate, hardened, law_price, mode_price, refined
from .mixture import Mixture, climb
from .moves import all_merges, halved, merges, pooling_losses, removal, splits

# Merges, and splits, that are refined for each candidate close to the best.
_TRIES = 2
# Smaller falls in cost are within the precision of a refinement, and would prolong the search.
_WORTHWHILE = 1.0
# A straight cut that earns less than this share of a mode's price is not worth refining.
_PROMISING = 0.25
# Ridges for the final gate, times N². The first blurs a boundary over the gaps between samples.
_RIDGES = (10.0, 0.1, 0.0)
# The final gate's precision, in log-likelihood per sample.
_FINE_TOL = 3e-6


@dataclass
class Search:
    """A floating search, which keeps the best candidate for each number of modes.

    Attributes
    ----------
    samples : Samples
    n_modes : int or None
        The number of modes wanted. None asks for the lowest cost.
    max_modes : int
    n_jobs : int or None
    """

    samples: Samples
    n_modes: int | None
    max_modes: int
    n_jobs: int | None
    best: dict[int, Candidate] = field(default_factory=dict)
    merged: set[int] = field(default_factory=set)
    split: set[int] = field(default_factory=set)

    def run(self, starts: Sequence[Indices], rows: Array) -> Candidate:
        """Search from the groupings ``starts``, whose first laws are fitted to ``rows``."""
        self._offer(starts, rows)
        while self._merge() or self._split():
            pass
        return self.best[self._leader()]

    def resume(self, candidate: Candidate) -> Candidate:
        """Search from a candidate that fewer samples gave."""
        self._keep(candidate)
        return self.run([candidate.labels], candidate.weighted_rows(self.samples))

    def _leader(self) -> int:
        def rank(count: int) -> tuple[int, float]:
            return abs(count - (self.n_modes or count)), self.best[count].cost

        return min((count for count in self.best if count <= self.max_modes), key=rank)

    def _merge(self) -> bool:
        target = self.n_modes or self._leader()
        waiting = [count for count in self.best.keys() - self.merged if count >= max(target, 2)]
        if not waiting:
            return False
        candidate = self.best[max(waiting)]
        self.merged.add(candidate.n_modes)
        if candidate.n_modes > target + 1:
            groupings = [all_merges(self.samples, candidate)]
        else:
            groupings = [*merges(self.samples, candidate, _TRIES), removal(candidate)]
        self._offer(groupings, candidate.weighted_rows(self.samples))
        return True

    def _split(self) -> bool:
        target = self.n_modes or self._leader()
        # The candidate next below may reach the target's count by a better way, and from the one
        # above, a second cut may pay where one alone does not.
        nearest = sorted((count for count in self.best if count <= target), reverse=True)[:2]
        if self.n_modes is None and target + 1 in self.best and target + 1 < self.max_modes:
            nearest.append(target + 1)
        waiting = [count for count in nearest if count not in self.split]
        if not waiting:
            return False
        candidate = self.best[waiting[0]]
        self.split.add(candidate.n_modes)
        is_short = candidate.n_modes < (self.n_modes or 0)
        least_gain = -np.inf if is_short else _PROMISING * mode_price(self.samples)
        groupings = splits(self.samples, candidate, _TRIES, least_gain)
        self._offer(groupings, candidate.weighted_rows(self.samples))
        if is_short:  # Refinement undoes a cut that the data has no use for.
            self._keep(hardened(self.samples, halved(self.samples, candidate)))
        return True

    def _offer(self, groupings: Sequence[Indices], rows: Array) -> None:
        distinct = {labels.tobytes(): labels for labels in groupings}.values()
        for results in run_jobs(partial(refined, self.samples, rows), distinct, self.n_jobs):
            for candidate in results:
                self._keep(candidate)

    def _keep(self, candidate: Candidate) -> None:
        count = candidate.n_modes
        if count not in self.best or candidate.cost < self.best[count].cost - _WORTHWHILE:
            self.best[count] = candidate
            self.merged.discard(count)
            self.split.discard(count)


def shared_laws(samples: Samples, candidate: Candidate) -> Indices:
    """Return the law of each mode, pooling modes while that loses less than a law's price."""
    ties, grams = np.arange(candidate.n_modes), candidate.grams.copy()
    while True:
        losses = pooling_losses(samples, grams, candidate.mixture.variance)
        i, j = np.unravel_index(losses.argmin(), losses.shape)
        if losses[i, j] > law_price(samples):
            return ties
        grams[i] += grams[j]
        grams = np.delete(grams, j, axis=0)
        ties = np.where(ties == j, i, ties - (ties > j))


def polished(samples: Samples, mixture: Mixture) -> Candidate:
    """Centre the boundaries in the gaps between modes, and fit the laws to all ``samples``.

    A soft gate lies nearer the middle of a gap than a sharp one, which the closest few samples
    decide. The softest gate that separates the samples as well as the given one is taken.
    """
    found = hardened(samples, mixture)
    mixture, size = found.mixture, len(samples)
    for ridge in _RIDGES if found.n_modes > 1 else ():
        mixture = climb(samples, mixture, tol=_FINE_TOL * size, ridge=ridge / size**2)
        softer = hardened(samples, mixture)
        if softer.n_modes == found.n_modes and softer.cost < found.cost + np.log(size):
            return softer
    return found
