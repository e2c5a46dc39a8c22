"""Compiled searches over the least-squares costs of stretches of a record.

A row is [φ, y], with each output divided by its noise level. The cost of a stretch is its sum of
squared errors under its own best law.
"""

import numpy as np

from proxfuse import Array, Indices, compiled

from .grams import RIDGE


@compiled
def _cost(gram: Array, n_regressors: int, work: Array) -> float:
    """Eliminate the regressors from a Gram matrix. The trace of what is left is the cost."""
    width, cost = len(gram), 0.0
    for a in range(width):
        for b in range(a, width):
            work[a, b] = gram[a, b]
    for pivot in range(n_regressors):
        if work[pivot, pivot] > RIDGE * gram[pivot, pivot]:
            for a in range(pivot + 1, width):
                factor = work[pivot, a] / work[pivot, pivot]
                for b in range(a, width):
                    work[a, b] -= factor * work[pivot, b]
    for a in range(n_regressors, width):
        cost += work[a, a]
    return cost


@compiled
def best_cut(
    rows: Array, n_regressors: int, min_size: int, start: int, stop: int, stride: int
) -> tuple[int, float]:
    """Return the best of every ``stride``-th cut of rows[start:stop], and the cost it saves."""
    width, first = rows.shape[1], start + min_size
    gram, work = np.zeros((width, width)), np.zeros((width, width))
    costs = np.zeros((stop - min_size - first) // stride + 1)
    for direction in (1, -1):  # The part before each cut, then the part after.
        gram = np.zeros((width, width))
        row, index = (start, 0) if direction > 0 else (stop - 1, len(costs) - 1)
        for _ in range(stop - start):
            for a in range(width):
                for b in range(width):
                    gram[a, b] += rows[row, a] * rows[row, b]
            if 0 <= index < len(costs) and row + (direction > 0) == first + index * stride:
                costs[index] += _cost(gram, n_regressors, work)
                index += direction
            row += direction
    best = 0
    for index in range(len(costs)):
        if costs[index] < costs[best]:
            best = index
    return first + best * stride, _cost(gram, n_regressors, work) - costs[best]


@compiled
def cut_windows(
    begin: int,
    end: int,
    rows: Array,
    n_regressors: int,
    min_size: int,
    windows: Indices,
    cuts: Indices,
    gains: Array,
) -> None:
    """Apply `best_cut` to windows ``begin`` to ``end``, each a start, a stop and a stride."""
    for i in range(begin, end):
        start, stop, stride = windows[i, 0], windows[i, 1], windows[i, 2]
        cuts[i], gains[i] = best_cut(rows, n_regressors, min_size, start, stop, stride)


@compiled
def cheapest_partition(
    grams: Array, n_regressors: int, min_size: int, edges: Indices, price: float
) -> Indices:
    """Minimise cost + price·(number of segments) exactly, over cuts at ``edges``.

    This is dynamic programming with the pruning of Killick, Fearnhead and Eckley (2012).
    ``grams[i]`` covers edges[i] to edges[i + 1]. Entry j of the result is the edge at which the
    last segment starts, in the best partition that ends at edge j.
    """
    count, width = len(edges), grams.shape[1]
    best, totals = np.zeros(count), np.zeros(count)
    previous, expiry = np.zeros(count, np.intp), np.zeros(count, np.intp)
    active, n_active = np.zeros(count, np.intp), 0
    since, work = np.zeros((count, width, width)), np.zeros((width, width))
    for j in range(1, count):
        active[n_active], expiry[j - 1], best[j] = j - 1, edges[-1] + 1, np.inf
        n_active += 1
        for slot in range(n_active):
            i = active[slot]
            for a in range(width):
                for b in range(width):
                    since[i, a, b] += grams[j - 1, a, b]
            totals[i] = best[i] + _cost(since[i], n_regressors, work)
            if edges[j] - edges[i] >= min_size and totals[i] + price < best[j]:
                best[j], previous[j] = totals[i] + price, i
        # A start that loses to a cut at j loses for ever, once a segment fits after j.
        kept = 0
        for slot in range(n_active):
            i = active[slot]
            if totals[i] > best[j]:
                expiry[i] = min(expiry[i], edges[j] + min_size)
            if edges[j] < expiry[i]:
                active[kept] = i
                kept += 1
        n_active = kept
    return previous
