"""Compiled searches over the least-squares costs of stretches of a record.

With Sᵢ the squared error of output i under its own best law, a stretch of n rows costs Σ wᵢ·Sᵢ.
Given ``floors``, each stretch has its own noise level, and costs Σ wᵢ·n·log(Sᵢ / n + floorᵢ).
"""

import numpy as np

from proxfuse import Array, Indices, compiled

from ...models.grams import RIDGE, add_row


@compiled
def stretch_cost(grams: Array, k: int, n: int, weights: Array, floors: Array, work: Array) -> float:
    """Eliminate the regressors from a copy of ``grams[k]`` in ``work``, and price what is left."""
    last, width = grams.shape[1] - 1, grams.shape[2]
    for a in range(last + 1):
        for b in range(a, width):
            work[a, b] = grams[k, a, b]
    for pivot in range(last):
        if work[pivot, pivot] > RIDGE * grams[k, pivot, pivot]:
            inverse = 1 / work[pivot, pivot]
            for a in range(pivot + 1, last):
                factor = work[pivot, a] * inverse
                for b in range(a, width):
                    work[a, b] -= factor * work[pivot, b]
            for b in range(last, width):
                work[last, b] -= work[pivot, b] * work[pivot, b] * inverse
    cost = 0.0
    for i in range(len(weights)):
        squares = max(work[last, last + i], 0.0)
        cost += weights[i] * (n * np.log(squares / n + floors[i]) if len(floors) else squares)
    return cost


@compiled
def best_cuts(
    begin: int,
    end: int,
    rows: Array,
    weights: Array,
    floors: Array,
    windows: Indices,
    cuts: Indices,
    gains: Array,
) -> None:
    """Find the best cut, and the cost that it saves, in each of windows[begin:end].

    A window is the start and stop of its rows, then the first, last and stride of the cuts to try.
    """
    work = np.zeros((rows.shape[1] - len(weights) + 1, rows.shape[1]))
    for w in range(begin, end):
        start, stop = windows[w, 0], windows[w, 1]
        first, last, stride = windows[w, 2], windows[w, 3], windows[w, 4]
        costs = np.zeros((last - first) // stride + 1)
        grams = np.zeros((2, len(work), rows.shape[1]))
        for side in range(2):  # The part before each cut, then the part after.
            row, index, direction = (stop - 1, len(costs) - 1, -1) if side else (start, 0, 1)
            for n in range(1, stop - start + 1):
                add_row(grams, side, rows, row, 1.0)
                if 0 <= index < len(costs) and row + 1 - side == first + index * stride:
                    costs[index] += stretch_cost(grams, side, n, weights, floors, work)
                    index += direction
                row += direction
        best = 0
        for index in range(len(costs)):
            if costs[index] < costs[best]:
                best = index
        cuts[w] = first + best * stride
        gains[w] = stretch_cost(grams, side, n, weights, floors, work) - costs[best]


@compiled
def cheapest_partition(
    grams: Array, weights: Array, floors: Array, min_size: int, edges: Indices, penalty: float
) -> Indices:
    """Minimise cost + penalty·(number of segments) exactly, over cuts at ``edges``.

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
            n = edges[j] - edges[i]
            totals[i] = best[i] + stretch_cost(since, i, n, weights, floors, work)
            if n >= min_size and totals[i] + penalty < best[j]:
                best[j], previous[j] = totals[i] + penalty, i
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
