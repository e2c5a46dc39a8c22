"""Orders of a graph's nodes, from SciPy."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import spilu

from ..arrays import Indices
from .banded import MAX_BAND


class Orderings:
    """The orders of the nodes that some pairs join, each found when it is first needed.

    As in AMD, the few nodes with more than 10·√n neighbours are left out, and eliminated last.
    """

    def __init__(self, n_nodes: int, pairs: Indices) -> None:
        self.n_nodes, self.pairs = n_nodes, pairs
        self._is_hub = np.bincount(pairs.ravel(), minlength=n_nodes) > 10 * n_nodes**0.5
        self._rest = pairs[~self._is_hub[pairs].any(axis=1)] if self._is_hub.any() else pairs

    @cached_property
    def band(self) -> tuple[Indices, int]:
        """Each node's position in a narrow band, and that band's width: the widest section."""
        position = np.arange(self.n_nodes, dtype=np.int32)
        if _width(self._rest) > MAX_BAND:
            position[reverse_cuthill_mckee(self._links(), symmetric_mode=True)] = position.copy()
        return position, _width(position.take(self._rest)) + int(self._is_hub.sum())

    def is_banded(self, block_size: int) -> bool:
        """Whether a matrix with blocks of this size fits in a narrow band."""
        return self._rest is self.pairs and (self.band[1] - 1) * block_size < MAX_BAND

    def minimum_degree(self) -> Indices:
        """Order the nodes for little fill.

        SciPy reveals its order only through a factorisation, so ask for one that keeps nothing.
        """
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
        return np.argsort(factor.perm_c + self.n_nodes * self._is_hub)

    def _links(self) -> Any:
        ends = self._rest.ravel(), self._rest[:, ::-1].ravel()
        return sp.coo_array((np.ones(self._rest.size), ends), (self.n_nodes,) * 2).tocsr()


def _width(pairs: Indices) -> int:
    return int(np.abs(pairs[:, 0] - pairs[:, 1]).max(initial=0)) + 1
