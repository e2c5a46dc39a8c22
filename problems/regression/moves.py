"""Groupings with one mode more or fewer than a candidate, the most promising first."""

import numpy as np

from proxfuse import Array, Indices

from ..models.grams import group_grams, least_squares
from ..models.samples import Samples
from .candidates import Candidate, mode_price
from .mixture import Mixture

# Where a mode may be cut, as shares of its samples: densest at the ends, where rare modes hide.
_CUTS = (1 - np.cos(np.linspace(0, np.pi, 21))) / 2


def pooling_losses(samples: Samples, grams: Array, variance: Array) -> Array:
    """Return the rise in cost if groups i < j shared a law, and infinity elsewhere."""
    alone = least_squares(grams)[1]
    pooled = least_squares(grams[:, None] + grams)[1]
    losses = (pooled - alone[:, None] - alone) @ (1 / variance)
    return np.where(np.tri(len(grams), dtype=bool), np.inf, losses)


def merges(samples: Samples, candidate: Candidate, count: int) -> list[Indices]:
    """Merge the two neighbouring modes whose laws agree best, for ``count`` pairs in turn."""
    labels, pairs = candidate.labels, _likest_neighbours(samples, candidate)[0]
    return [np.where(labels == j, i, labels) for i, j in pairs[:count]]


def all_merges(samples: Samples, candidate: Candidate) -> Indices:
    """Merge the best pair, and with it every separate pair that saves more than it loses."""
    numbers, used = np.arange(candidate.n_modes), set[int]()
    for (i, j), loss in zip(*_likest_neighbours(samples, candidate), strict=True):
        if not used or (loss < mode_price(samples) and not used & {i, j}):
            numbers[j] = i
            used |= {i, j}
    return numbers[candidate.labels]


def _likest_neighbours(samples: Samples, candidate: Candidate) -> tuple[Indices, Array]:
    """Return the pairs of modes that share a boundary, and their pooling losses, in order."""
    scores = samples.switches @ candidate.mixture.gate.T
    scores[np.arange(len(samples)), candidate.labels] = -np.inf
    neighbours = np.zeros((candidate.n_modes, candidate.n_modes), bool)
    neighbours[candidate.labels, scores.argmax(axis=1)] = True
    pairs = np.argwhere(np.triu(neighbours | neighbours.T))
    losses = pooling_losses(samples, candidate.grams, candidate.mixture.variance)[*pairs.T]
    return pairs[np.argsort(losses)], np.sort(losses)


def removal(candidate: Candidate) -> Indices:
    """Leave the samples of the smallest mode for the others to share."""
    labels = candidate.labels
    return np.where(labels == np.bincount(labels).argmin(), -1, labels)


def splits(samples: Samples, candidate: Candidate, count: int, least_gain: float) -> list[Indices]:
    """Cut one mode in two, for the ``count`` modes whose best cut lowers the cost most."""
    rows = candidate.weighted_rows(samples)
    offers = []
    for mode, law in enumerate(candidate.mixture.laws):
        members = np.flatnonzero(candidate.labels == mode)
        if len(members) < 2 * samples.min_size:
            continue
        own, switches = rows[members], samples.switches[members]
        errors = own[:, len(law) :] - own[:, : len(law)] @ law
        for heights in _directions(samples, switches, errors).T @ switches.T:
            gain, cut = _best_cut(samples, own, heights, candidate.mixture.variance)
            offers.append((gain, mode, members[heights > cut]))
    best: dict[int, Indices] = {}
    for gain, mode, moved in sorted(offers, key=lambda offer: -offer[0]):
        if gain > least_gain and mode not in best and len(best) < count:
            best[mode] = candidate.labels.copy()
            best[mode][moved] = candidate.n_modes
    return list(best.values())


def halved(samples: Samples, candidate: Candidate) -> Mixture:
    """Cut the largest mode through its middle, and leave every other sample in its mode."""
    mixture, mode = candidate.mixture, np.bincount(candidate.labels).argmax()
    members = samples.switches[candidate.labels == mode]
    cut = np.linalg.eigh(np.cov(members.T))[1][:, -1]
    heights = members @ cut
    levels = np.unique(heights)
    middle = min(np.searchsorted(levels, np.median(heights)), len(levels) - 2)
    cut[-1] -= levels[middle : middle + 2].mean()
    # The new score is the mode's own plus a multiple of the cut too small to beat any other.
    scores = samples.switches @ mixture.gate.T
    leads = (scores.max(axis=1) - scores[:, mode])[candidate.labels != mode]
    size = leads.min(initial=1) / (1 + 2 * np.abs(samples.switches @ cut).max())
    gate = np.vstack([mixture.gate, mixture.gate[mode] + size * cut])
    laws = np.concatenate([mixture.laws, mixture.laws[[mode]]])
    return Mixture(laws, gate, mixture.variance, np.arange(len(gate)))


def _directions(samples: Samples, switches: Array, errors: Array) -> Array:
    """Return the user's features, and for each output the direction in which it bends most."""
    if switches.shape[1] <= 2:
        return samples.axes[:, np.abs(samples.axes).sum(axis=0) > 0][:, :1]
    centred = switches - switches.mean(axis=0)
    bends, directions = np.linalg.eigh((errors.T[:, None] * centred.T) @ centred)
    sharpest = directions[np.arange(len(bends)), :, np.abs(bends).argmax(axis=1)]
    return np.column_stack([samples.axes, sharpest.T])


def _best_cut(
    samples: Samples, rows: Array, heights: Array, variance: Array
) -> tuple[float, float]:
    """Return the largest fall in cost from a cut of ``heights``, and that cut."""
    ordered = np.sort(heights)
    sizes = samples.min_size + (_CUTS * (len(rows) - 2 * samples.min_size)).astype(int)
    cuts = ordered[sizes - 1]
    below = np.cumsum(
        group_grams(rows, samples.n_regressors, np.searchsorted(cuts, heights), len(cuts) + 1),
        axis=0,
    )
    squares = least_squares(np.stack([below, below[-1] - below]))[1]
    costs = squares.sum(axis=0) @ (1 / variance)
    # Equal heights can leave too few samples above a cut.
    gains = np.where(cuts < ordered[-samples.min_size], costs[-1] - costs[:-1], -np.inf)
    return float(gains.max()), float(cuts[gains.argmax()])
