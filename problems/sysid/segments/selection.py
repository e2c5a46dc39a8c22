"""Deciding how much of a record is noise, and so how many segments it has.

If the residuals are stationary, the Bayesian information criterion decides, with N / τ for the
number of independent rows. If they wander, as those of a price or of a smooth curve do, they have
no τ, and no test tells a change from noise. Then only the prominent changes are kept.
"""

from collections.abc import Sequence

import numpy as np

from proxfuse import Array, Indices

from .search import Search
from .segmentation import Segmentation

# From the shortest blocks, the noise level and the breakpoints settle within so many rounds.
_MAX_ROUNDS = 10
# The square of the Dickey-Fuller test's critical value, with a trend and at the 5% level.
_UNIT_ROOT = 3.41**2
# A prominent change lowers N·log(variance + 5% of the record's) by twice the penalty.
_NEGLIGIBLE, _PROMINENCE = 0.05, 2
_N_LEVELS = 6  # Noise levels tried in the search for prominent changes.


def significant_changes(searches: Sequence[Search]) -> Segmentation:
    """Return the best segmentation of any search, taking the noise to be stationary."""
    found = [_in_own_noise(search) for search in searches]
    weights = 1 / np.min([each.correlation_time for each in found], axis=0)

    def cost(each: Segmentation) -> float:
        # Trends pay for half a segment more, so that levels win where both fit.
        record = each.record
        return each.criterion(weights, record.samples.floor) + record.trend * record.penalty / 2

    return min(found, key=cost)


def prominent_changes(searches: Sequence[Search]) -> Segmentation:
    """Return the segmentation of any search that best describes a record which wanders."""
    record = searches[0].record
    total = record.samples.outputs.var(axis=0) + record.samples.floor
    weights, floors = np.full(len(total), 1 / _PROMINENCE), _NEGLIGIBLE * total
    # The criterion is concave in the squared error, so some fixed noise level leads to its least.
    levels = [1.0] if record.own_noise else np.geomspace(floors, total, _N_LEVELS)
    found = (
        Segmentation(search.record, search.best(weights / level, floors))
        for search in searches
        for level in levels
    )
    return min(found, key=lambda each: each.criterion(weights, floors))


def is_stationary(found: Segmentation, kept: Array) -> bool:
    """Test for a unit root in the residuals of levels or trends, on the rows that are ``kept``.

    The segments with AR(1) noise must be clearly likelier than a random walk. The walk may jump at
    each breakpoint for the penalty of a segment, or take the jump as one of its steps.
    """
    record, errors, floor = found.record, found.errors, found.record.samples.floor
    at_cut = np.isin(np.arange(1, len(record)), found.edges)
    within = kept[1:] & kept[:-1] & ~at_cut
    if not within.any() or np.all(record.variance(found.edges) < 2 * floor):
        return True
    # Variances from mean deviations, so that a few wild steps do not decide.
    walk, innovations = (
        np.pi / 2 * np.abs(errors[1:] - rho * errors[:-1])[within].mean(axis=0) ** 2 + floor
        for rho in (1, found.correlation)
    )
    jumps = np.diff(record.samples.outputs, axis=0)[at_cut] ** 2 @ (1 / walk)
    unearned = np.maximum(record.penalty - jumps, 0).sum()
    return bool(within.sum() * np.log(walk / innovations).sum() - unearned > _UNIT_ROOT)


def aligned(found: Segmentation) -> Indices:
    """Move each breakpoint to its likeliest row under AR(1) noise, with the laws held fixed.

    Least squares can mistake a slow swing of the noise for the jump. Innovations do not.
    """
    record, edges, rho = found.record, found.edges.copy(), found.correlation
    laws, weights, least = record.laws(edges), 1 / record.variance(edges), record.min_size
    for k in range(1, len(edges) - 1):
        part = record.samples.take(slice(edges[k - 1] + least - 1, edges[k + 1] - least + 1))
        old, new = (part.outputs - part.regressors @ law for law in laws[k - 1 : k + 1])
        before, across, after = (
            (now[1:] - rho * past[:-1]) ** 2 @ weights
            for now, past in [(old, old), (new, old), (new, new)]
        )
        edges[k] = edges[k - 1] + least + np.argmin(np.cumsum(before - after) - before + across)
    return edges


def _in_own_noise(search: Search) -> Segmentation:
    """Alternate between the best segmentation in some noise, and the noise that it leaves."""
    record, seen = search.record, set()
    variance = record.local_variance
    tau = np.ones_like(variance)
    for _ in range(_MAX_ROUNDS):
        edges = search.best(1 / (tau if record.own_noise else tau * variance), record.samples.floor)
        if edges.tobytes() in seen:
            break
        seen.add(edges.tobytes())
        found = Segmentation(record, edges)
        variance, tau = record.variance(edges), found.correlation_time
    return found
