"""The best segmentation at a given noise level: a subset of proposed cuts, each then made exact."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from proxfuse import Array, Indices, in_chunks

from .costs import best_cuts, cheapest_partition, stretch_cost
from .record import Record

# A window is tried at few cuts. Those that are chosen are then scanned on ever finer grids.
_CUTS_PER_WINDOW, _CUTS_PER_SCAN = 16, 256
# A cut that saves less than this share of the penalty, in a window of its own, is never chosen.
_PROMISING = 0.3
# Cuts kept for each segment that the user asks for: every scale of window proposes a few.
_CUTS_PER_SEGMENT = 40
_BISECTIONS = 40


class Search:
    """Finds segmentations of a record, with ``n_segments`` or with the least penalised cost.

    The cuts on offer are ``proposed``, or else the best cuts in windows of all scales, as in seeded
    binary segmentation. ``weights`` and ``floors`` define the cost, as in `costs`.
    """

    def __init__(self, record: Record, n_segments: int | None, proposed: Indices | None) -> None:
        self.record, self.n_segments, self.proposed = record, n_segments, proposed

    def best(self, weights: Array, floors: Array) -> Indices:
        """Return the edges of the best segmentation."""
        size, count = len(self.record), self.n_segments
        edges: Indices = np.linspace(0, size, (count or 1) + 1).astype(np.intp)
        if count == 1 or size < 2 * self.record.min_size:
            return edges
        floors = floors if self.record.own_noise else floors[:0]
        if self.proposed is not None:
            edges = np.union1d(edges, self.proposed)
        if self.proposed is None or count:
            cuts, gains, measured_with = self._window_cuts
            promising = gains * np.max(weights / measured_with) > _PROMISING * self.record.penalty
            chosen = np.argsort(-gains)[: _CUTS_PER_SEGMENT * count] if count else promising
            edges = np.union1d(edges, cuts[chosen])
        if count:
            return self._pinpointed(self._of_count(edges, weights, floors, count), weights, floors)
        penalty = self.record.penalty
        edges = self._cheapest(edges, self.record.grams(edges), weights, floors, penalty)
        edges = self._pinpointed(edges, weights, floors)
        # Exact positions may leave a breakpoint with nothing to do.
        kept = self._cheapest(edges, self.record.grams(edges), weights, floors, penalty)
        return edges if len(kept) == len(edges) else self._pinpointed(kept, weights, floors)

    @cached_property
    def _window_cuts(self) -> tuple[Indices, Array, Array]:
        """The best cut in half-overlapping windows of every scale, its gain, and the weights."""
        record, found = self.record, []
        size, length, least = len(record), record.min_size, record.min_size
        weights, floors = 1 / record.local_variance, record.samples.floor[:0]
        if record.own_noise:
            weights, floors = np.ones_like(weights), record.samples.floor
        while length < size:
            length = min(max(2 * length, 4 * least), size)
            starts = np.append(np.arange(0, size - length, length // 2), size - length)
            stops, stride = starts + length, max(length // _CUTS_PER_WINDOW, 1)
            windows = (starts, stops, starts + least, stops - least, stride)
            found.append(self._best_cuts(weights, floors, *windows))
        cuts, gains = map(np.concatenate, zip(*found, strict=True))
        return cuts, gains, weights

    def _best_cuts(
        self, weights: Array, floors: Array, *columns: ArrayLike
    ) -> tuple[Indices, Array]:
        """Return the best cut, and its gain, in windows (start, stop, first, last, stride)."""
        windows, rows = np.column_stack(np.broadcast_arrays(*columns)), self.record.samples.rows
        cuts, gains = np.empty(len(windows), np.intp), np.empty(len(windows))
        cost = (
            4
            * int(windows[0, 1] - windows[0, 0])
            * rows.shape[1]
            * self.record.samples.n_regressors
        )
        in_chunks(best_cuts, len(windows), rows, weights, floors, windows, cuts, gains, cost=cost)
        return cuts, gains

    def _cheapest(
        self, edges: Indices, grams: Array, weights: Array, floors: Array, penalty: float
    ) -> Indices:
        """Return the best subset of ``edges`` at the given penalty for a segment."""
        previous = cheapest_partition(grams, weights, floors, self.record.min_size, edges, penalty)
        chosen = [len(edges) - 1]
        while chosen[-1] > 0:
            chosen.append(previous[chosen[-1]])
        return edges[chosen[::-1]]

    def _of_count(self, edges: Indices, weights: Array, floors: Array, count: int) -> Indices:
        """Return the subset of ``edges`` for ``count`` segments, by bisection on the penalty."""
        grams = self.record.grams(edges)
        high = float(np.arcsinh(len(self.record) * np.max(weights / self.record.samples.floor)))
        low = -high  # A negative penalty gives as many segments as fit.
        enough = self._cheapest(edges, grams, weights, floors, np.sinh(low))
        for _ in range(_BISECTIONS):
            if len(enough) == count + 1:
                break
            middle = (low + high) / 2
            chosen = self._cheapest(edges, grams, weights, floors, np.sinh(middle))
            if len(chosen) > count:
                low, enough = middle, chosen
            else:
                high = middle
        # No penalty gives a count that would take only one end of a short excursion.
        while len(enough) > count + 1:
            grams, sizes = self.record.grams(enough), np.diff(enough)
            alone = _costs(grams, sizes, weights, floors)
            joined = _costs(grams[:-1] + grams[1:], sizes[:-1] + sizes[1:], weights, floors)
            enough = np.delete(enough, 1 + np.argmin(joined - alone[:-1] - alone[1:]))
        return enough

    def _pinpointed(self, edges: Indices, weights: Array, floors: Array) -> Indices:
        """Move each breakpoint to the best row between its neighbours, on ever finer grids."""
        edges, least = edges.copy(), self.record.min_size
        for parity in range(1, min(len(edges) - 1, 3)):  # Alternate breakpoints share no segment.
            moving = np.arange(parity, len(edges) - 1, 2)
            starts, stops = edges[moving - 1], edges[moving + 1]
            reach = stops - starts
            while reach.any():
                stride, now = reach // _CUTS_PER_SCAN + 1, edges[moving]
                first = now - np.minimum(reach, now - starts - least) // stride * stride
                last = np.minimum(now + reach, stops - least)
                windows = (starts, stops, first, last, stride)
                edges[moving] = self._best_cuts(weights, floors, *windows)[0]
                reach = 8 * (stride - 1)
        return edges


def _costs(grams: Array, sizes: Indices, weights: Array, floors: Array) -> Array:
    work = np.empty(grams.shape[1:])
    return np.array([stretch_cost(grams, k, n, weights, floors, work) for k, n in enumerate(sizes)])
