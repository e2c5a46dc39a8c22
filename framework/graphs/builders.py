"""Graphs from samples."""

from collections.abc import Callable
from numbers import Integral
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from ..arrays import Array, Indices, finite_array, non_negative
from .graph import Graph
from .kernels import Kernel, Pairs
from .neighbours import most_similar, nearest, row_blocks

KernelLike: TypeAlias = Callable[[Array, Array], ArrayLike]

MAX_EDGES = 50_000_000
# A plain callable weighs whole blocks, of which a list of edges uses only the diagonal.
_CALLABLE_BLOCK = 64


def knn_graph(
    X: ArrayLike, n_neighbors: int, kernel: KernelLike | None = None, metric: str = "euclidean"
) -> Graph:
    """Join two samples if either is among the other's nearest neighbours.

    Parameters
    ----------
    X : array_like, shape (n_samples, n_features)
    n_neighbors : int
        With fewer other samples than this, all are joined.
    kernel : callable, optional
        Weighs the edges. Without it all weights are one.
    metric : {"euclidean", "angle"}
        The angle ignores sign, as suits linear subspaces.

    Examples
    --------
    >>> knn_graph([[0.0], [1.0], [5.0], [6.0]], 1).edges.tolist()
    [[0, 1], [2, 3]]
    """
    samples = _samples(X)
    edges = _union(len(samples), n_neighbors, lambda count: nearest(samples, count, metric))
    return _weighted(samples, edges, kernel)


def radius_graph(X: ArrayLike, radius: float, kernel: KernelLike | None = None) -> Graph:
    """Join the samples that are at most ``radius`` apart, weighted by ``kernel`` if given.

    Examples
    --------
    >>> radius_graph([[0.0], [1.0], [5.0]], 2).edges.tolist()
    [[0, 1]]
    """
    samples, reach = _samples(X), float(non_negative(radius, "radius"))
    tree = KDTree(samples)
    if len(samples) ** 2 > 2 * MAX_EDGES:
        _refuse_excess((tree.count_neighbors(tree, reach) - len(samples)) // 2, "a smaller radius")
    return _weighted(samples, tree.query_pairs(reach, output_type="ndarray"), kernel)


def kernel_graph(
    X: ArrayLike, kernel: KernelLike, threshold: float | None = None, n_neighbors: int | None = None
) -> Graph:
    """Weigh pairs of samples by a kernel: all of them, or only the most similar.

    Parameters
    ----------
    X : array_like, shape (n_samples, n_features)
    kernel : callable
        Symmetric. Given two blocks of rows, it returns their matrix of non-negative weights.
    threshold : float, optional
        Drop the edges that weigh less.
    n_neighbors : int, optional
        Keep only each sample's heaviest edges.

    Examples
    --------
    >>> from proxfuse import GaussianKernel
    >>> kernel_graph([[0.0], [1.0], [5.0]], GaussianKernel(), threshold=0.1)
    Graph(3 nodes, 1 edges)
    """
    samples = _samples(X)
    n_samples = len(samples)
    least = 0.0 if threshold is None else float(non_negative(threshold, "threshold"))
    if n_neighbors is not None:
        graph = _heaviest(samples, kernel, n_neighbors)
        heavy = graph.weights >= least
        return Graph(n_samples, graph.edges[heavy], graph.weights[heavy])
    if threshold is None:
        _refuse_excess(n_samples * (n_samples - 1) // 2, "n_neighbors or a threshold")
    edges, weights = [], []
    for rows in row_blocks(n_samples, n_samples):
        block = _block(kernel, samples[rows], samples[rows.start :])
        kept = np.triu(block >= least, k=1)
        edges.append((np.argwhere(kept) + rows.start).astype(np.int32))
        weights.append(block[kept])
        _refuse_excess(sum(map(len, weights)), "n_neighbors or a higher threshold")
    return Graph(n_samples, np.concatenate(edges), np.concatenate(weights))


def _samples(X: ArrayLike) -> Array:
    samples = finite_array(X, "X", ndim=2).astype(np.float64, copy=False)
    if samples.size == 0:
        raise ValueError(f"X is empty: its shape is {samples.shape}.")
    return samples


def _refuse_excess(n_edges: int, remedy: str) -> None:
    if n_edges > MAX_EDGES:
        raise ValueError(
            f"The graph would have {n_edges:,} edges or more, and the limit is {MAX_EDGES:,}: "
            f"it needs too much memory. Use {remedy}."
        )


def _block(kernel: KernelLike, left: Array, right: Array) -> Array:
    block = non_negative(kernel(left, right), "The kernel's weights")
    if block.shape != (len(left), len(right)):
        raise ValueError(
            f"Given blocks of {len(left)} and {len(right)} rows, the kernel must return a matrix "
            f"of that shape, not {block.shape}."
        )
    return block


def _heaviest(samples: Array, kernel: KernelLike, n_neighbors: int) -> Graph:
    if isinstance(kernel, Kernel) and kernel.metric:
        return knn_graph(samples, n_neighbors, kernel, kernel.metric)

    def search(count: int) -> Indices:
        return most_similar(
            lambda rows: _block(kernel, samples[rows], samples), len(samples), count
        )

    return _weighted(samples, _union(len(samples), n_neighbors, search), kernel)


def _union(n_samples: int, n_neighbors: int, search: Callable[[int], Indices]) -> Indices:
    """List once, in sorted order, each edge from a sample to a neighbour that ``search`` finds."""
    if not isinstance(n_neighbors, Integral) or n_neighbors < 1:
        raise ValueError(f"n_neighbors must be a positive integer, not {n_neighbors!r}.")
    count = min(n_neighbors, n_samples - 1)
    if count == 0:
        return np.empty((0, 2), int)
    _refuse_excess(n_samples * count // 2, "fewer neighbours")
    samples, neighbours = np.arange(n_samples)[:, None], search(count)
    keys = np.minimum(samples, neighbours) * n_samples + np.maximum(samples, neighbours)
    keys = np.sort(keys[samples != neighbours])
    return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], n_samples))


def _weighted(samples: Array, edges: Indices, kernel: KernelLike | None) -> Graph:
    weights = np.ones(len(edges))
    if isinstance(kernel, Kernel):
        for rows in row_blocks(len(edges), samples.shape[1]):
            left, right = samples[edges[rows].T]
            weights[rows] = kernel.weigh(Pairs(left, right, row_with_row=True))
    elif kernel is not None:
        for start in range(0, len(edges), _CALLABLE_BLOCK):
            rows = slice(start, start + _CALLABLE_BLOCK)
            weights[rows] = _block(kernel, *samples[edges[rows].T]).diagonal()
    return Graph(len(samples), edges, weights)
