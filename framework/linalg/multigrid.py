"""Aggregation multigrid for a graph Laplacian plus blocks, at a cost that is linear in the edges.

One cycle applies the inverse of a symmetric M̃ ⪰ M, so ADMM converges with it as its whole x-step.
Summing over aggregates keeps the form of a `Gram`: dense blocks, and numbers between the nodes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Indices
from ..operators.gram import Gram
from ..operators.matrix import sparse_times
from ..threads import compiled, in_chunks
from .blocks import BlockInverse, add_ridge

# A link is strong if it is this share of the strongest at each of its ends.
_STRONG_SHARE = 0.25
# Threads sweep separate ranges of nodes, each with at least this many links.
_LINKS_PER_RANGE, _MAX_RANGES = 100_000, 8


def is_laplacian(gram: Gram) -> bool:
    """Whether the couplings are a Laplacian's, so that the slow modes are locally constant."""
    if (gram.couplings > 0).any():
        return False
    diagonals = np.einsum("nii->ni", gram.blocks)
    return bool((diagonals >= -0.999 * gram.node_sums(gram.couplings)[:, None]).all())


class Multigrid:
    """A W-cycle with symmetric Gauss-Seidel smoothing, on M = L + B + U.

    ``position`` numbers the nodes so that neighbours are near each other. ``direct`` inverts a
    coarse matrix, or returns None if another level is cheaper.
    """

    def __init__(self, gram: Gram, position: Indices, direct: Callable[[Gram], Any]) -> None:
        self.order, self.ranges = _dissect(position, position.take(gram.pairs))
        self.permutation = sp.eye_array(gram.n_nodes, format="csr")[self.order]
        self.inverse_permutation = self.permutation.T.tocsr()
        first, second = self.inverse_permutation.indices.take(gram.pairs.T)
        ends = np.minimum(first, second), np.maximum(first, second)
        self.upper = sp.coo_array((gram.couplings, ends), shape=(gram.n_nodes,) * 2).tocsr()
        self.lower, blocks = self.upper.T.tocsr(), gram.blocks.take(self.order, axis=0)
        add_ridge(blocks)  # It outweighs the rounding of the coarse levels' sums.
        self.blocks = BlockInverse(blocks)

        links, labels = self.lower + self.upper, np.full(gram.n_nodes, -1, np.int32)
        count = _aggregate(links.indptr, links.indices, links.data, np.zeros(len(labels)), labels)
        if not count:
            self.coarse: Any = None
            return
        is_member = labels >= 0
        offsets = np.concatenate([[0], is_member.cumsum()], dtype=np.int32)
        layout = np.ones(offsets[-1]), labels[is_member], offsets
        prolongation = sp.csr_array(layout, shape=(gram.n_nodes, count))
        self.prolonged_lower = self.lower @ prolongation
        self.restricted_upper = self.prolonged_lower.T.tocsr()
        half = self.restricted_upper @ prolongation
        sums = prolongation.T @ blocks.reshape(gram.n_nodes, -1)
        coarse = Gram(sums.reshape(count, *blocks.shape[1:])) + Gram.of_sparse(half + half.T)
        self.coarse = direct(coarse)
        if self.coarse is None:
            self.coarse = Multigrid(coarse, np.arange(count, dtype=np.int32), direct)
            # A second visit keeps the cost linear only if the links fall by more than half.
            self.coarse.repeats = 1 + (2.5 * len(coarse.pairs) <= self.upper.nnz)

    repeats = 1

    def __call__(self, right: Array) -> Array:
        """Return M̃⁻¹ times a flat array."""
        width = right.size // len(self.order)
        x, residual = self._cycle(sparse_times(self.permutation, right, width), self.repeats > 1)
        if self.repeats > 1:
            x += self._cycle(residual, False)[0]
        return sparse_times(self.inverse_permutation, x, width)

    def _cycle(self, right: Array, wants_residual: bool) -> tuple[Array, Array]:
        """Sweep forward, correct by Pe on the aggregates, and sweep back.

        Each sweep zeroes a triangle's share of the residual, so all products are with triangles.
        """
        x, width = np.zeros(right.size), right.size // len(self.order)
        self._sweep(right, self.lower, x, forward=True)
        if self.coarse is None:
            pull = np.zeros(right.size)
        else:  # The residual is −Ux, and pull is −LPe.
            correction = self.coarse(sparse_times(self.restricted_upper, x, width))
            pull = sparse_times(self.prolonged_lower, correction, width)
        earlier = x.copy() if wants_residual else x
        self._sweep(pull, self.upper, x, forward=False)
        return x, sparse_times(self.lower, earlier - x, width) - pull if wants_residual else pull

    def _sweep(self, right: Array, triangle: Any, x: Array, forward: bool) -> None:
        def sweep(start: int, stop: int) -> None:
            first, last = (start, stop) if forward else (stop, start)
            self.blocks.substitute(self.ranges[first], self.ranges[last], right, triangle, x, x)

        count = len(self.ranges) - 2
        if not forward:
            sweep(count, count + 1)
        in_chunks(sweep, count, cost=right.size // len(self.order) * triangle.nnz)
        if forward:
            sweep(count, count + 1)


def _dissect(position: Indices, ends: Indices) -> tuple[Indices, list[int]]:
    """Cut the nodes into ranges that no pair joins, followed by the nodes that separate them."""
    count = int(np.clip(len(ends) // _LINKS_PER_RANGE // 2 * 2, 1, _MAX_RANGES))
    length = -(-len(position) // count)
    ranges = np.arange(len(position)) // length
    ranges[ends[ends[:, 0] // length != ends[:, 1] // length].max(axis=1)] = count
    order = np.empty(len(position), np.int32)
    order[position] = np.arange(len(position))
    sizes = np.bincount(ranges, minlength=count + 1)
    return order[np.argsort(ranges, kind="stable")], [0, *np.cumsum(sizes).tolist()]


@compiled
def _aggregate(
    offsets: Indices, others: Indices, couplings: Array, strongest: Array, labels: Indices
) -> int:
    """Join each free node with its free strong neighbours, and the rest to their strongest ones.

    A node with no link is in no aggregate, since one sweep solves for it.
    """
    count, partners = 0, labels.copy()
    for node in range(len(labels)):
        for entry in range(offsets[node], offsets[node + 1]):
            if couplings[entry] < strongest[node]:
                strongest[node], partners[node] = couplings[entry], others[entry]
    for node in range(len(labels)):
        if labels[node] < 0 <= partners[node]:
            for entry in range(offsets[node], offsets[node + 1]):
                other = others[entry]
                needed = _STRONG_SHARE * min(strongest[node], strongest[other])
                if labels[other] < 0 and couplings[entry] <= needed:
                    labels[node] = labels[other] = count
            count += labels[node] == count
    for node in range(len(labels)):
        other = node
        while labels[other] < 0 <= partners[other]:  # The links grow stronger along the way.
            other = partners[other]
        labels[node] = labels[other]
    return count
