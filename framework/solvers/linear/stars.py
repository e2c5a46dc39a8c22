"""An upper bound on a sparse matrix that is as cheap to solve with as a diagonal one.

For any centre c, ‖xₖ − xₗ‖² ≤ 2‖xₖ − c‖² + 2‖xₗ − c‖². So each connected component can be replaced
by a star around a free centre. Unlike the usual diagonal bound, this puts no cost on moving a whole
component, which is the slowest direction when the unknown's columns differ in scale.
"""

import numpy as np

from ...arrays import Array
from ...graphs.components import connected_components
from ...operators.gram import Gram

_NEGLIGIBLE_COUPLING = 1e-12


def stars(gram: Gram) -> Gram:
    """Return the bound, with one more node for each centre, to be minimised over."""
    if not len(gram.pairs):
        return gram
    n_nodes, identity = gram.n_nodes, np.eye(gram.block_size)
    labels, spokes, growth = _spokes(gram)
    centres = np.bincount(labels, spokes)
    blocks = [gram.blocks + growth[:, None, None] * identity, centres[:, None, None] * identity]
    pairs = np.column_stack([np.arange(n_nodes), n_nodes + labels])
    return Gram(np.concatenate(blocks), pairs, -spokes)


def star_energy(gram: Gram, x: Array) -> float:
    """Return xᵀMx for the bound M, without forming it."""
    points = x.reshape(gram.n_nodes, gram.block_size, -1)
    labels, spokes, growth = _spokes(gram)
    rows, totals = points.reshape(gram.n_nodes, -1), np.bincount(labels, spokes)
    sums = np.array([np.bincount(labels, spokes * column) for column in rows.T])
    offsets = rows - np.take((sums / np.where(totals > 0, totals, 1)).T, labels, axis=0)
    own = gram.blocks + (growth - spokes)[:, None, None] * np.eye(gram.block_size)
    rest = np.einsum("nij,nik,njk->", own, points, points)
    return float(np.einsum("n,nc,nc->", spokes, offsets, offsets) + max(rest, 0))


def _spokes(gram: Gram) -> tuple[Array, Array, Array]:
    """Return each node's component, its link to the centre, and what its diagonal gains."""
    strengths = np.abs(gram.couplings)
    attracts = gram.couplings < -_NEGLIGIBLE_COUPLING * strengths.max(initial=0)
    growth, attraction = (
        np.add(*(np.bincount(ends, values, gram.n_nodes) for ends in gram.pairs.T))
        for values in (strengths, strengths * attracts)
    )
    return connected_components(gram.n_nodes, gram.pairs, attracts), 2 * attraction, growth
