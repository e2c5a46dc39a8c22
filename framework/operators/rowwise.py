"""Products of each sample with the parameters of its node."""

from collections.abc import Hashable, Sized
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from ..arrays import Array, digest, finite_array, flat, indices
from ..threads import compiled, in_chunks, unrolled
from .base import Operator
from .gram import Gram
from .matrix import on_columns, sparse_times


class Rowwise(Operator):
    """Each row of regressors times the matching row of the unknown: θ ↦ (φₖᵀθₖ)ₖ.

    Parameters
    ----------
    regressors : array_like, shape (n_samples, n_regressors)
    n_outputs : int, default 1
        With several, θₖ is a matrix of that many columns. A `Problem` sets it from its shape.
    nodes : array_like of int, shape (n_samples,), optional
        Sample k uses the row ``nodes[k]`` of θ, so a node may have any number of samples.
    n_nodes : int, optional
        The rows of θ; by default one more than the largest node. A `Problem` sets it too.

    Examples
    --------
    >>> Rowwise([[1, 2], [3, 4]]) @ np.array([1.0, 1.0, 0.0, 1.0])
    array([3., 4.])
    >>> Rowwise([[1], [2], [3]], nodes=[0, 1, 1]) @ np.array([1.0, 10.0])
    array([ 1., 20., 30.])
    """

    def __init__(
        self,
        regressors: ArrayLike,
        n_outputs: int = 1,
        *,
        nodes: ArrayLike | None = None,
        n_nodes: int | None = None,
    ) -> None:
        given = finite_array(regressors, "The regressors", ndim=2)
        self.regressors, self.n_outputs = given.astype(np.float64, copy=False), n_outputs
        self.nodes = None if nodes is None else indices(nodes, "nodes", n_nodes)
        n_samples, self.block_size = given.shape
        if self.nodes is None:
            n_nodes, self.row_energies = n_samples, self._energies
        elif len(self.nodes) != n_samples:
            raise ValueError(f"nodes has {len(self.nodes)} entries for {n_samples} samples.")
        else:
            n_nodes = n_nodes or int(self.nodes.max(initial=0)) + 1
        super().__init__((n_nodes, given.shape[1], n_outputs), (n_samples, n_outputs))

    @cached_property
    def key(self) -> Hashable:
        """The regressors, their nodes and the shape."""
        return "rowwise", self.dims, digest(self.regressors, self._nodes)

    @property
    def _nodes(self) -> Array:
        return np.arange(len(self.regressors)) if self.nodes is None else self.nodes

    @property
    def _energies(self) -> Array:
        return np.asarray(np.einsum("ij,ij->i", self.regressors, self.regressors))

    @cached_property
    def _membership(self) -> Any:
        """Nodes by samples."""
        samples = np.arange(len(self.regressors), dtype=np.int32)
        places = self._nodes.astype(np.int32), samples
        return sp.csr_array((np.ones(len(samples)), places), shape=(self.dims[0], len(samples)))

    def _by_node(self, values: Array) -> Array:
        """Sum an array over the samples of each node."""
        if self.nodes is None:
            return values
        sums = sparse_times(self._membership, values, prod(values.shape[1:]))
        return sums.reshape(-1, *values.shape[1:])

    def times(self, x: Array) -> Array:
        """Return Kx."""
        if self.nodes is not None:
            x = np.take(x.reshape(self.dims[0], -1), self.nodes, axis=0)
        return self._product(_dot_rows, x, 1).ravel()

    def transpose_times(self, y: Array) -> Array:
        """Return Kᵀy."""
        return self._by_node(self._product(_scale_rows, y, self.dims[1])).ravel()

    def _product(self, kernel: Any, given: Array, height: int) -> Array:
        (n_samples, width), n_outputs = self.regressors.shape, self.n_outputs
        out = np.empty(n_samples * height * n_outputs)
        arguments = self.regressors, flat(given), unrolled(width), unrolled(n_outputs), out
        in_chunks(kernel, n_samples, *arguments, cost=2 * width * n_outputs)
        return out.reshape(n_samples, -1)

    def for_shape(self, shape: tuple[int, ...]) -> "Rowwise":
        """Take the numbers of nodes and of outputs from the unknown's first and third axes."""
        n_nodes, width, n_outputs = self.dims
        if self.nodes is not None and (*shape, 1)[1] == width:
            n_nodes = shape[0]
        if len(shape) == 3 or shape[0] == n_nodes * width:
            n_outputs = prod(shape) // (n_nodes * width) or 1
        if (n_nodes, width, n_outputs) == self.dims:
            return self
        return Rowwise(self.regressors, n_outputs, nodes=self.nodes, n_nodes=n_nodes)

    def tosparse(self) -> Any:
        """Return the matrix."""
        (n_samples, width), n_nodes = self.regressors.shape, self.dims[0]
        layout = self.regressors[:, None], self._nodes, np.arange(n_samples + 1)
        return on_columns(sp.bsr_array(layout, shape=(n_samples, n_nodes * width)), self.n_outputs)

    def gram(self, weights: Array) -> Gram:
        """Return the blocks Σ wₖφₖφₖᵀ of each node's samples."""
        weighted = self.regressors * weights[:, None]
        return Gram(self._by_node(weighted[:, :, None] * self.regressors[:, None]))

    def gram_bound(self, weights: Array) -> Gram:
        """Return the blocks Σ wₖ‖φₖ‖²·I."""
        return Gram.of_diagonal(self._by_node(weights * self._energies))


@compiled
def _dot_rows(
    start: int, stop: int, regressors: Array, x: Array, row: Sized, outputs: Sized, out: Array
) -> None:
    width, n_outputs = len(row), len(outputs)
    for k in range(max(start, 0), stop):
        for output in range(n_outputs):
            total = 0.0
            for c in range(width):
                total += regressors[k, c] * x[np.uintp((k * width + c) * n_outputs + output)]
            out[k * n_outputs + output] = total


@compiled
def _scale_rows(
    start: int, stop: int, regressors: Array, y: Array, row: Sized, outputs: Sized, out: Array
) -> None:
    width, n_outputs = len(row), len(outputs)
    for k in range(max(start, 0), stop):
        for output in range(n_outputs):
            factor = y[k * n_outputs + output]
            for c in range(width):
                out[np.uintp((k * width + c) * n_outputs + output)] = factor * regressors[k, c]
