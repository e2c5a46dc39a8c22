"""The weighted graph that a sum of norms runs over, stored as edge arrays."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from ..arrays import Array, Indices, non_negative
from .components import connected_components

GraphLike: TypeAlias = Any
"""A `Graph`, a networkx graph on nodes 0..N-1, or a symmetric matrix of weights."""


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Graph:
    """An undirected graph on nodes 0..N-1, with each edge listed once.

    Parameters
    ----------
    n_nodes : int
    edges : array_like of int, shape (n_edges, 2)
    weights : array_like, shape (n_edges,), default 1
        Non-negative.

    Examples
    --------
    >>> graph = Graph(4, [(0, 1), (2, 3)], [1.0, 0.5])
    >>> graph
    Graph(4 nodes, 2 edges)
    >>> graph.components()
    array([0, 0, 1, 1])
    """

    n_nodes: int
    edges: Indices
    weights: Array

    def __init__(self, n_nodes: int, edges: ArrayLike, weights: ArrayLike = 1.0) -> None:
        ends = np.asarray(edges) if np.size(edges) else np.empty((0, 2), int)
        if ends.ndim != 2 or ends.shape[1] != 2 or ends.dtype.kind not in "iu":
            raise ValueError(
                f"edges must be integers of shape (n_edges, 2), not {ends.dtype} {ends.shape}."
            )
        if ends.size and not 0 <= ends.min() <= ends.max() < n_nodes:
            raise ValueError(
                f"edges join nodes {ends.min()} to {ends.max()}, but the graph's nodes are "
                f"0 to {n_nodes - 1}."
            )
        if (ends[:, 0] == ends[:, 1]).any():
            raise ValueError("An edge joins a node to itself. Remove it: it has no effect.")
        strengths = non_negative(weights, "The edge weights")
        if strengths.shape not in {(), (len(ends),)}:
            raise ValueError(f"{len(ends)} edges need as many weights, not {strengths.shape}.")
        ends = np.array(ends, np.int32, order="C")
        strengths = np.full(len(ends), strengths)
        ends.flags.writeable = strengths.flags.writeable = False
        vars(self).update(n_nodes=int(n_nodes), edges=ends, weights=strengths)

    def __repr__(self) -> str:
        return f"Graph({self.n_nodes} nodes, {self.n_edges} edges)"

    @property
    def n_edges(self) -> int:
        """Number of edges."""
        return len(self.edges)

    def with_weights(self, weights: ArrayLike) -> Self:
        """Return the same edges with other weights."""
        return type(self)(self.n_nodes, self.edges, weights)

    def components(self, keep: Array | None = None) -> Indices:
        """Label the connected components, using only the edges where ``keep`` is true."""
        return connected_components(self.n_nodes, self.edges, keep)

    @classmethod
    def from_sparse(cls, matrix: Any) -> Self:
        """Read a symmetric matrix of weights. Its diagonal is ignored."""
        weights = sp.csr_array(matrix, dtype=np.float64, copy=True)
        if weights.shape[0] != weights.shape[-1] or weights.ndim != 2:
            raise ValueError(f"A matrix of weights must be square, not {weights.shape}.")
        largest = non_negative(weights.data, "The edge weights").max(initial=0)
        if np.abs((weights - weights.T).data).max(initial=0) > 1e-6 * largest:
            raise ValueError("A matrix of weights must be symmetric. Pass W.maximum(W.T).")
        upper = sp.triu(weights, k=1, format="coo")
        return cls(weights.shape[0], np.column_stack(upper.coords), upper.data)

    def to_sparse(self) -> Any:
        """Return the symmetric matrix of weights, as a SciPy CSR array."""
        half = sp.coo_array((self.weights, self.edges.T), shape=(self.n_nodes, self.n_nodes))
        return (half + half.T).tocsr()

    @classmethod
    def from_networkx(cls, graph: Any, weight: str = "weight") -> Self:
        """Read a networkx graph. Node k is sample k, whatever order the nodes were added in."""
        if graph.is_directed():
            raise ValueError("The graph is directed. Pass graph.to_undirected().")
        strangers = set(graph) - set(range(len(graph)))
        if strangers:
            raise ValueError(
                f"The graph's nodes must be the sample numbers 0 to {len(graph) - 1}, but one is "
                f"{strangers.pop()!r}. Add any missing samples, or use networkx.relabel_nodes."
            )
        links = [link for link in graph.edges(data=weight, default=1.0) if link[0] != link[1]]
        table = np.array(links, np.float64).reshape(-1, 3)
        return cls(len(graph), table[:, :2].astype(int), table[:, 2])

    def to_networkx(self) -> Any:
        """Return a ``networkx.Graph`` whose edges have a ``weight``."""
        import networkx as nx

        return nx.from_scipy_sparse_array(self.to_sparse())


def as_graph(graph: GraphLike, n_nodes: int | None = None) -> Graph:
    """Convert a networkx graph or a symmetric matrix of weights to a `Graph`.

    Parameters
    ----------
    graph : Graph, networkx.Graph or matrix
    n_nodes : int, optional
        The number of samples, which the graph must match.

    Examples
    --------
    >>> import networkx as nx
    >>> as_graph(nx.cycle_graph(5))
    Graph(5 nodes, 5 edges)
    """
    if not isinstance(graph, Graph):
        graph = Graph.from_networkx(graph) if hasattr(graph, "adj") else Graph.from_sparse(graph)
    if n_nodes is not None and graph.n_nodes != n_nodes:
        raise ValueError(
            f"The graph has {graph.n_nodes} nodes, but there are {n_nodes} samples. "
            "It needs one node for each sample."
        )
    return graph  # type: ignore[no-any-return]
