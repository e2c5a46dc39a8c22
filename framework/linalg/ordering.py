"""Orders of a graph's nodes, from SciPy."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import spilu

from ..arrays import Indices


def adjacency(n_nodes: int, pairs: Indices) -> Any:
    """Return a diagonally dominant matrix with entries at the pairs."""
    half = sp.coo_array((np.ones(len(pairs)), pairs.T), shape=(n_nodes, n_nodes)).tocsr()
    return half + (half.T + (2.0 * len(pairs) + 1) * sp.eye_array(n_nodes, format="csc"))


def bandwidth(matrix: Any) -> int:
    """Measure the widest cross-section of a graph, at far less cost than `minimum_degree`."""
    position = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
    first = np.minimum.reduceat(position.take(matrix.indices), matrix.indptr[:-1])
    return int((position - first).max()) + 1


def minimum_degree(matrix: Any) -> Indices:
    """Order the nodes for little fill.

    SciPy reveals its ordering only through a factorisation, so ask for one that keeps nothing.
    """
    factor = spilu(
        matrix.T,
        drop_tol=1e30,
        fill_factor=1,
        drop_rule="basic",
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        relax=1,
        panel_size=1,
        options={"SymmetricMode": True, "Equil": False, "RowPerm": "NOROWPERM"},
    )
    return np.argsort(factor.perm_c)
