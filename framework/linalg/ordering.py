"""Orders of a graph's nodes, from SciPy."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import spilu

from ..arrays import Indices

# In a band this narrow, no other order saves as much as it costs to find.
_NARROW_BAND = 24


class Orderings:
    """The orders of the nodes that some pairs join, each found when it is first needed."""

    def __init__(self, n_nodes: int, pairs: Indices) -> None:
        self.n_nodes, self.pairs = n_nodes, pairs

    @cached_property
    def band(self) -> tuple[Indices, int]:
        """Each node's position in a narrow band, and that band's width: the widest section."""
        position, ends = np.arange(self.n_nodes, dtype=np.int32), self.pairs
        if np.abs(ends[:, 0] - ends[:, 1]).max() >= _NARROW_BAND:
            position[reverse_cuthill_mckee(self._links(), symmetric_mode=True)] = position.copy()
            ends = position.take(ends)
        return position, int(np.abs(ends[:, 0] - ends[:, 1]).max()) + 1

    def for_little_fill(self) -> Indices:
        """Order the nodes along a narrow band, or else by minimum degree.

        SciPy reveals that order only through a factorisation, so ask for one that keeps nothing.
        """
        position, width = self.band
        if width <= _NARROW_BAND:
            return np.argsort(position)
        factor = spilu(
            self._links().T
            + (2.0 * len(self.pairs) + 1) * sp.eye_array(self.n_nodes, format="csc"),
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

    def _links(self) -> Any:
        ends = self.pairs.ravel(), self.pairs[:, ::-1].ravel()
        return sp.coo_array((np.ones(self.pairs.size), ends), shape=(self.n_nodes,) * 2).tocsr()
