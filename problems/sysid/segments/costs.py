"""Compiled searches over the least-squares costs of stretches of a record.

A row is [φ, y], with each output divided by its noise level. The cost of a stretch is its sum of
squared errors under its own best law.
"""

import numpy as np

from proxfuse import Array, Indices, compiled

from ...regression.grams import RIDGE, add_row


@compiled
def _cost(grams: Array, group: int, work: Array) -> float:
    """Eliminate the regressors from a Gram matrix, and return the squares that are left."""
    n_regressors, width, cost = grams.shape[1] - 1, grams.shape[2], 0.0
    for a in range(n_regressors):
        for b in range(a, width):
            work[a, b] = grams[group, a, b]
    for b in range(n_regressors, width):
        cost += grams[group, n_regressors, b]
    for pivot in range(n_regressors):
        if work[pivot, pivot] > RIDGE * grams[group, pivot, pivot]:
            for a in range(pivot + 1, n_regressors):
                factor = work[pivot, a] / work[pivot, pivot]
                for b in range(a, width):
                    work[a, b] -= factor * work[pivot, b]
            for b in range(n_regressors, width):
                cost -= work[pivot, b] * work[pivot, b] / work[pivot, pivot]
    return cost


@compiled
def best_cuts(
    begin: int,
    end: int,
    rows: Array,
    n_regressors: int,
    windows: Indices,
    cuts: Indices,
    gains: Array,
) -> None:
    """Find the best cut, and the cost that it saves, in each of windows[begin:end].

    A window is the start and stop of its rows, then the first, last and stride of the cuts to try.
    """
    work = np.zeros((n_regressors, rows.shape[1]))
    for w in range(begin, end):
        start, stop = windows[w, 0], windows[w, 1]
        first, last, stride = windows[w, 2], windows[w, 3], windows[w, 4]
        costs = np.zeros((last - first) // stride + 1)
        grams = np.zeros((2, n_regressors + 1, rows.shape[1]))
        for side in range(2):  # The part before each cut, then the part after.
            row, index, direction = (stop - 1, len(costs) - 1, -1) if side else (start, 0, 1)
            for _ in range(stop - start):
                add_row(grams, side, rows, row, 1.0)
                if 0 <= index < len(costs) and row + 1 - side == first + index * stride:
                    costs[index] += _cost(grams, side, work)
                    index += direction
                row += direction
        best = 0
        for index in range(len(costs)):
            if costs[index] < costs[best]:
                best = index
        cuts[w], gains[w] = first + best * stride, _cost(grams, side, work) - costs[best]


@compiled
def cheapest_partition(grams: Array, min_size: int, edges: Indices, price: float) -> Indices:
    """Minimise cost + price·(number of segments) exactly, over cuts at ``edges``.

    This is dynamic programming with the pruning of the PELT method.
    ``grams[i]`` covers edges[i] to edges[i + 1]. Entry j of the result is the edge at which the
    last segment starts, in the best partition that ends at edge j.
    """
    count, height, width = len(edges), grams.shape[1], grams.shape[2]
    best, totals = np.zeros(count), np.zeros(count)
    previous, expiry = np.zeros(count, np.intp), np.zeros(count, np.intp)
    active, n_active = np.zeros(count, np.intp), 0
    since, work = np.zeros((count, height, width)), np.zeros((height, width))
    for j in range(1, count):
        active[n_active], expiry[j - 1], best[j] = j - 1, edges[-1] + 1, np.inf
        n_active += 1
        for slot in range(n_active):
            i = active[slot]
            for a in range(height):
                for b in range(width):
                    since[i, a, b] += grams[j - 1, a, b]
            totals[i] = best[i] + _cost(since, i, work)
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
