"""Differences along the edges of a graph."""

from collections.abc import Hashable, Sized
from functools import cached_property, reduce
from math import prod
from operator import iadd
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Array, Indices, digest, flat, unsigned
from ..graphs.graph import GraphLike, as_graph
from ..rows import row_norms
from ..threads import compiled, in_chunks, unrolled
from .base import Operator
from .gram import Gram
from .matrix import group_means, on_columns

# Each share of the edges is scattered into an array of its own, so there are only a few.
_SCATTERS = 2


class Differences(Operator):
    """The difference along each edge (k, l) of a graph: x ↦ xₖ − xₗ, a row for each edge.

    The graph's weights are not applied; they belong to the norm.

    Parameters
    ----------
    graph : Graph, networkx.Graph or sparse matrix
    width : int, default 1
        The number of entries at each node. A `Problem` sets it from its shape.

    Examples
    --------
    >>> from proxfuse import chain_graph
    >>> Differences(chain_graph(3)) @ np.array([5.0, 2.0, 2.0])
    array([3., 0.])
    """

    block_size = 1

    def __init__(self, graph: GraphLike, width: int = 1) -> None:
        self.graph, self.width = as_graph(graph), width
        super().__init__((self.graph.n_nodes, width), (self.graph.n_edges, width))

    @cached_property
    def key(self) -> Hashable:
        """The edges and the shape."""
        return "differences", self.dims, digest(self.graph.edges)

    def tosparse(self) -> Any:
        """Return the matrix."""
        edges = self.graph.edges
        layout = np.tile([1.0, -1.0], len(edges)), edges.flatten(), 2 * np.arange(len(edges) + 1)
        incidence = sp.csr_array(layout, shape=(len(edges), self.graph.n_nodes))
        return on_columns(incidence.sorted_indices(), self.width)

    def times(self, x: Array) -> Array:
        """Return Kx."""
        differences = np.empty(self.graph.n_edges * self.width)
        arguments = unsigned(self.graph.edges), flat(x), unrolled(self.width), differences
        in_chunks(_subtract, self.graph.n_edges, *arguments, cost=2 * self.width)
        return differences

    def transpose_times(self, y: Array) -> Array:
        """Return Kᵀy."""
        arguments = unsigned(self.graph.edges), flat(y), unrolled(self.width), self.shape[1]
        sums = in_chunks(_scatter, _SCATTERS, *arguments, cost=self.shape[0] // _SCATTERS)
        return reduce(iadd, sums)

    def for_shape(self, shape: tuple[int, ...]) -> "Differences":
        """Put each row of the unknown on a node, or each entry if the nodes are that many."""
        if self.graph.n_nodes in {prod(shape[:axes]) for axes in range(2, len(shape) + 1)}:
            shape = (self.graph.n_nodes, prod(shape) // self.graph.n_nodes)
        graph, width = as_graph(self.graph, shape[0]), prod(shape[1:])
        return self if width == self.width else Differences(graph, width)

    def gram(self, weights: Array) -> Gram:
        """Return the graph's Laplacian under these weights."""
        edges, n_nodes = self.graph.edges, self.graph.n_nodes
        weights = np.broadcast_to(weights, len(edges))
        degrees = sum(np.bincount(ends, weights, n_nodes) for ends in edges.T)
        return Gram(np.reshape(degrees, (-1, 1, 1)), edges, -weights)

    def groups(self, differences: Array) -> Indices:
        """Label the nodes by the groups that the edges with no difference join."""
        return self.graph.components(row_norms(differences, self.width) == 0)

    def snap(self, x: Array, target: Array) -> Array:
        """Replace ``x`` by its mean over each group that ``target`` fuses."""
        return flat(group_means(x.reshape(self.dims), self.groups(target)))


@compiled
def _subtract(start: int, stop: int, edges: Indices, x: Array, row: Sized, out: Array) -> None:
    width = len(row)
    for edge in range(max(start, 0), stop):
        first, second = edges[edge, 0] * width, edges[edge, 1] * width
        for c in range(width):
            out[np.uintp(edge * width + c)] = x[np.uintp(first + c)] - x[np.uintp(second + c)]


@compiled
def _scatter(start: int, stop: int, edges: Indices, y: Array, row: Sized, size: int) -> Array:
    width, sums = len(row), np.zeros(size)
    for edge in range(max(len(edges) * start // _SCATTERS, 0), len(edges) * stop // _SCATTERS):
        first, second = edges[edge, 0] * width, edges[edge, 1] * width
        for c in range(width):
            value = y[np.uintp(edge * width + c)]
            sums[np.uintp(first + c)] += value
            sums[np.uintp(second + c)] -= value
    return sums
