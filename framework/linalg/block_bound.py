"""An upper bound on a sparse matrix that is as cheap to solve with as a block-diagonal one.

For any centre c, ‖xₖ − xₗ‖² ≤ 2‖xₖ − c‖² + 2‖xₗ − c‖². So the edges of a connected component can be
replaced by ties to a free centre. Unlike the usual diagonal bound, this puts no cost on moving a
whole component, which is the slowest direction when the unknown's columns differ in scale.
"""

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, flat
from ..graphs.components import connected_components
from ..operators.gram import Gram
from ..operators.matrix import sparse_times
from .blocks import BlockInverse

_NEGLIGIBLE_COUPLING = 1e-12
_FIRM_SHARE = 3e-3


class BlockBound:
    """The least over the centres of Σ xₖᵀHₖxₖ + dₖ‖xₖ − c‖²."""

    def __init__(self, gram: Gram) -> None:
        n_nodes, strengths = gram.n_nodes, np.abs(gram.couplings)
        attracts = gram.couplings < -_NEGLIGIBLE_COUPLING * strengths.max(initial=0)
        total, attraction = (gram.node_sums(values) for values in (strengths, strengths * attracts))
        self.identity, self.ties = np.eye(gram.block_size), 2.0 * attraction
        self.own = gram.blocks + (total - self.ties)[:, None, None] * self.identity
        self.labels = connected_components(n_nodes, gram.pairs, attracts).astype(np.int32)
        self.to_centres = sp.csr_array((self.ties, self.labels, np.arange(n_nodes + 1, dtype="i4")))
        self.members = self.to_centres.T.tocsr()
        self.masses = np.bincount(self.labels, self.ties)

    def weighted_sums(self, x: Array) -> Array:
        """Return Σ dₖxₖ over each component."""
        width = x.size // len(self.labels)
        return sparse_times(self.members, x, width).reshape(-1, width)

    def energy(self, x: Array) -> float:
        """Return xᵀMx."""
        points = x.reshape(len(self.labels), len(self.identity), -1)
        centres = self.weighted_sums(x) / np.where(self.masses > 0, self.masses, 1)[:, None]
        offsets = points.reshape(len(points), -1) - centres.take(self.labels, axis=0)
        own = np.einsum("nij,nik,njk->", self.own, points, points)
        return float(np.einsum("n,nc,nc->", self.ties, offsets, offsets) + max(own, 0))


class BlockBoundInverse(BlockBound):
    """Solves with the bound: for the centres first, by a Schur complement, then for the nodes."""

    def __init__(self, gram: Gram) -> None:
        super().__init__(gram)
        self.nodes = BlockInverse(self.own + self.ties[:, None, None] * self.identity)
        # This form of Σ (dₖ − dₖ²Bₖ⁻¹) does not cancel where dₖ is large.
        schur = self.weighted_sums(flat(self.nodes.inverses @ self.own))
        # Where a plain diagonal holds every node firmly, a free centre is not worth a second pass.
        firm = gram.block_size == 1 and (schur.ravel() >= _FIRM_SHARE * self.masses).all()
        self.frees_centres = self.masses.any() and not firm
        self.centres = BlockInverse(schur.reshape(-1, *self.identity.shape), self.masses[:, None])
        del self.own

    def solve(self, right: Array) -> Array:
        """Return M⁻¹ times a flat array."""
        held = self.nodes.solve(right)
        if not self.frees_centres:
            return held
        centres = self.centres.solve(self.weighted_sums(held))
        return self.nodes.solve_less(right, self.to_centres, -centres)
