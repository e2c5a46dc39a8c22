"""An upper bound on a sparse matrix that is as cheap to solve with as a diagonal one.

For any centre c, ‖xₖ − xₗ‖² ≤ 2‖xₖ − c‖² + 2‖xₗ − c‖². So each connected component can be replaced
by a star around a free centre. Unlike the usual diagonal bound, this puts no cost on moving a whole
component, which is the slowest direction when the unknown's columns differ in scale.
"""

from collections.abc import Sized

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Indices, flat
from ..graphs.components import connected_components
from ..operators.gram import Gram
from ..operators.matrix import sparse_times
from ..threads import compiled, in_chunks, unrolled
from .cholesky import add_ridge

_NEGLIGIBLE_COUPLING = 1e-12
_FIRM_SHARE = 3e-3


class Stars:
    """The bound: the least over the centres of Σ xₖᵀHₖxₖ + dₖ‖xₖ − c‖²."""

    def __init__(self, gram: Gram) -> None:
        n_nodes, strengths = gram.n_nodes, np.abs(gram.couplings)
        attracts = gram.couplings < -_NEGLIGIBLE_COUPLING * strengths.max(initial=0)
        total, attraction = (
            np.add(*(np.bincount(ends, values, n_nodes) for ends in gram.pairs.T))
            for values in (strengths, strengths * attracts)
        )
        self.identity, self.spokes = np.eye(gram.block_size), 2.0 * attraction
        self.own = gram.blocks + (total - self.spokes)[:, None, None] * self.identity
        self.labels = connected_components(n_nodes, gram.pairs, attracts)
        self.members = sp.csr_array((self.spokes, (self.labels, np.arange(n_nodes))))
        self.masses = np.bincount(self.labels, self.spokes)

    def weighted_sums(self, x: Array) -> Array:
        """Return Σ dₖxₖ over each component."""
        return sparse_times(self.members, x, x.size // len(self.labels)).reshape(
            len(self.masses), -1
        )

    def energy(self, x: Array) -> float:
        """Return xᵀMx."""
        points = x.reshape(len(self.labels), len(self.identity), -1)
        centres = self.weighted_sums(x) / np.where(self.masses > 0, self.masses, 1)[:, None]
        offsets = points.reshape(len(points), -1) - centres.take(self.labels, axis=0)
        own = np.einsum("nij,nik,njk->", self.own, points, points)
        return float(np.einsum("n,nc,nc->", self.spokes, offsets, offsets) + max(own, 0))


class StarInverse(Stars):
    """Solves with the bound: for the centres first, by a Schur complement, then for the nodes."""

    def __init__(self, gram: Gram) -> None:
        super().__init__(gram)
        self.inverses = _inverses(self.own + self.spokes[:, None, None] * self.identity, 0.0)
        # This form of Σ (dₖ − dₖ²Bₖ⁻¹) does not cancel where dₖ is large.
        schur = self.weighted_sums(flat(self.inverses @ self.own)).reshape(-1, *self.identity.shape)
        # Where a plain diagonal holds every node firmly, a free centre is not worth a second pass.
        firm = gram.block_size == 1 and (schur.ravel() >= _FIRM_SHARE * self.masses).all()
        self.frees_centres = self.masses.any() and not firm
        self.centre_inverses = _inverses(schur, self.masses[:, None])
        del self.own

    def solve(self, right: Array) -> Array:
        """Return M⁻¹ times a flat array."""
        held = _block_times(self.inverses, right)
        if not self.frees_centres:
            return held
        centres = _block_times(self.centre_inverses, self.weighted_sums(held))
        return _block_times(self.inverses, right, (self.spokes, self.labels, centres))


def _inverses(blocks: Array, scale: Array | float) -> Array:
    """Invert blocks that may be singular, whose entries were rounded at this scale."""
    add_ridge(blocks, scale)
    return 1 / blocks if blocks.shape[1] == 1 else np.linalg.inv(blocks)


def _block_times(
    blocks: Array, x: Array, pulls: tuple[Array, Indices, Array] | None = None
) -> Array:
    """Multiply each node's block by its part of x, plus its spoke times its centre if given."""
    (n_nodes, size, _), out = blocks.shape, np.empty(x.size)
    n_columns = x.size // (n_nodes * size)
    pulls = pulls or (np.empty(0), np.empty(0, np.intp), np.empty(0))
    arguments = flat(blocks), flat(x), pulls, unrolled(size), unrolled(n_columns), out
    in_chunks(_multiply, n_nodes, *arguments, cost=size * size * n_columns)
    return out


@compiled
def _multiply(
    start: int,
    stop: int,
    blocks: Array,
    x: Array,
    pulls: tuple[Array, Indices, Array],
    block: Sized,
    columns: Sized,
    out: Array,
) -> None:
    (spokes, labels, centres), size, n_columns = pulls, len(block), len(columns)
    width, given = size * n_columns, np.empty(len(block))
    for node in range(max(start, 0), stop):
        for column in range(n_columns):
            for k in range(size):
                place = k * n_columns + column
                given[k] = x[np.uintp(node * width + place)]
                if len(spokes):
                    given[k] += spokes[node] * centres[np.uintp(labels[node] * width + place)]
            for i in range(size):
                total = 0.0
                for k in range(size):
                    total += blocks[np.uintp((node * size + i) * size + k)] * given[k]
                out[np.uintp(node * width + i * n_columns + column)] = total
