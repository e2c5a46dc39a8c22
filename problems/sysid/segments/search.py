"""Choosing breakpoints: the best subset of the proposed cuts, each then moved to its best row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from proxfuse import Array, Indices, in_chunks

from ...regression.grams import group_grams, least_squares
from ...regression.samples import Samples
from .costs import best_cuts, cheapest_partition
from .noise import blocks

# A breakpoint is the best of N positions, so it fits noise as well as two parameters do.
_POSITION_PRICE = 2
# A window is tried at this many cuts. Those that are chosen get an exact position afterwards.
_CUTS_PER_WINDOW = 16
_CUTS_PER_SCAN = 2048
# A cut that earns less than this share of the price, in a window of its own, is never chosen.
_PROMISING = 0.3
# Cuts kept for each segment that the user asks for: every scale of window proposes a few.
_CUTS_PER_SEGMENT = 40
# The noise level and the breakpoints settle in two or three rounds.
_MAX_ROUNDS = 10
_BISECTIONS = 40


@dataclass(frozen=True)
class Record:
    """Samples in the order of time. A segmentation is its edges: 0, the breakpoints, and N."""

    samples: Samples
    min_size: int

    @property
    def price(self) -> float:
        """The cost of one more segment, by the modified Bayesian information criterion."""
        n_parameters = self.samples.n_regressors * len(self.samples.floor)
        return float((n_parameters + _POSITION_PRICE) * np.log(len(self.samples)))

    def grams(self, edges: Indices) -> Array:
        """Return the Gram matrix of each segment."""
        return group_grams(
            self.samples.rows, self.samples.n_regressors, segment_labels(edges), len(edges) - 1
        )

    def noise_variance(self, labels: Indices) -> Array:
        """Return the variance of the errors, when each group of samples has its own law."""
        n_groups, n_regressors = int(labels[-1]) + 1, self.samples.n_regressors
        grams = group_grams(self.samples.rows, self.samples.n_regressors, labels, n_groups)
        spare = max(len(labels) - n_groups * n_regressors, 1)
        squares = least_squares(grams)[1].sum(axis=0)
        return np.asarray(np.maximum(squares / spare, self.samples.floor))

    def in_noise_units(self, variance: Array) -> Self:
        """Divide the outputs by their noise levels."""
        scale = np.concatenate([np.ones(self.samples.n_regressors), np.sqrt(variance)])
        return replace(self, samples=replace(self.samples, rows=self.samples.rows / scale))

    def best_cuts(self, *columns: ArrayLike) -> tuple[Indices, Array]:
        """Return the best cut, and its gain, in windows (start, stop, first, last, stride)."""
        windows, rows = np.column_stack(np.broadcast_arrays(*columns)), self.samples.rows
        cuts, gains = np.empty(len(windows), np.intp), np.empty(len(windows))
        n_regressors = self.samples.n_regressors
        cost = 4 * int(windows[0, 1] - windows[0, 0]) * rows.shape[1] * n_regressors
        in_chunks(best_cuts, len(windows), rows, n_regressors, windows, cuts, gains, cost=cost)
        return cuts, gains

    def window_cuts(self) -> tuple[Indices, Array]:
        """Return the best cut, and its gain, in half-overlapping windows of every scale."""
        size, length, found = len(self.samples), self.min_size, []
        while length < size:
            length = min(max(2 * length, 4 * self.min_size), size)
            starts = np.append(np.arange(0, size - length, length // 2), size - length)
            stops, stride = starts + length, max(length // _CUTS_PER_WINDOW, 1)
            first, last = starts + self.min_size, stops - self.min_size
            found.append(self.best_cuts(starts, stops, first, last, stride))
        cuts, gains = zip(*found, strict=True)
        return np.concatenate(cuts), np.concatenate(gains)

    def cheapest(self, edges: Indices, grams: Array, price: float) -> Indices:
        """Return the best subset of ``edges`` at the given price of a segment."""
        previous = cheapest_partition(grams, self.min_size, edges, price)
        chosen = [len(edges) - 1]
        while chosen[-1] > 0:
            chosen.append(previous[chosen[-1]])
        return edges[chosen[::-1]]

    def cheapest_of_count(self, edges: Indices, n_segments: int) -> Indices:
        """Return the subset of ``edges`` for ``n_segments``, by bisection on the price."""
        grams = self.grams(edges)
        high = float(np.arcsinh(1 + np.sum(self.samples.outputs**2)))
        low = -high  # A negative price gives as many segments as fit.
        enough = self.cheapest(edges, grams, np.sinh(low))
        for _ in range(_BISECTIONS):
            if len(enough) == n_segments + 1:
                break
            middle = (low + high) / 2
            chosen = self.cheapest(edges, grams, np.sinh(middle))
            if len(chosen) > n_segments:
                low, enough = middle, chosen
            else:
                high = middle
        # No price gives a count that would take only one end of a short excursion.
        grams = self.grams(enough)
        while len(grams) > n_segments:
            alone = least_squares(grams)[1].sum(axis=1)
            joined = least_squares(grams[:-1] + grams[1:])[1].sum(axis=1)
            weakest = np.argmin(joined - alone[:-1] - alone[1:])
            grams[weakest] += grams[weakest + 1]
            grams, enough = np.delete(grams, weakest + 1, axis=0), np.delete(enough, weakest + 1)
        return enough

    def pinpointed(self, edges: Indices) -> Indices:
        """Move each breakpoint to the best row between its neighbours, on ever finer grids."""
        edges = edges.copy()
        for parity in range(1, min(len(edges) - 1, 3)):  # Alternate breakpoints share no segment.
            moving = np.arange(parity, len(edges) - 1, 2)
            starts, stops = edges[moving - 1], edges[moving + 1]
            reach = stops - starts
            while reach.any():
                stride, now = reach // _CUTS_PER_SCAN + 1, edges[moving]
                before = np.minimum(reach, now - starts - self.min_size) // stride * stride
                last = np.minimum(now + reach, stops - self.min_size)
                edges[moving] = self.best_cuts(starts, stops, now - before, last, stride)[0]
                reach = 2 * (stride - 1)
        return edges


def segment_labels(edges: Indices) -> Indices:
    """Return the segment of each sample."""
    return np.repeat(np.arange(len(edges) - 1), np.diff(edges))


def best_edges(record: Record, proposed: Indices, n_segments: int | None, explore: bool) -> Indices:
    """Alternate between the best segmentation at a noise level, and the level that it leaves.

    The cuts on offer are ``proposed`` and, with ``explore``, those that windows of all scales find.
    """
    size = len(record.samples)
    variance = record.noise_variance(blocks(size, record.samples.min_size))
    edges: Indices = np.linspace(0, size, (n_segments or 1) + 1).astype(np.intp)
    seen = set()
    for _ in range(_MAX_ROUNDS):
        scaled = record.in_noise_units(variance)
        offered = np.union1d(edges, proposed)
        if explore:
            cuts, gains = scaled.window_cuts()
            if n_segments is None:
                offered = np.union1d(offered, cuts[gains > _PROMISING * record.price])
            else:
                offered = np.union1d(
                    offered, cuts[np.argsort(-gains)[: _CUTS_PER_SEGMENT * n_segments]]
                )
        if n_segments is None:
            edges = scaled.cheapest(offered, scaled.grams(offered), record.price)
        else:
            edges = scaled.cheapest_of_count(offered, n_segments)
        edges = scaled.pinpointed(edges)
        if edges.tobytes() in seen:
            break
        seen.add(edges.tobytes())
        variance = record.noise_variance(segment_labels(edges))
    return edges
