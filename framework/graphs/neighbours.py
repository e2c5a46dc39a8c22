"""Finding each sample's nearest neighbours without an N × N array."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.spatial import KDTree

from ..arrays import Array, Indices
from ..threads import in_chunks
from .kernels import unit_rows

# Above this dimension a tree visits most samples, and matrix products are faster.
_MAX_TREE_DIMENSION = 12
_BLOCK_ENTRIES = 2_000_000
_TREE_QUERY_COST = 2000


def row_blocks(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Cut the rows of a large matrix into blocks of bounded size."""
    height = max(_BLOCK_ENTRIES // max(n_columns, 1), 1)
    return (slice(start, min(start + height, n_rows)) for start in range(0, n_rows, height))


def most_similar(similarity: Callable[[slice], Array], n_samples: int, count: int) -> Indices:
    """For each sample, the ``count`` others with the largest entries in its row of similarities."""
    found = np.empty((n_samples, count), np.intp)
    for rows in row_blocks(n_samples, n_samples):
        scores = -similarity(rows)
        np.fill_diagonal(scores[:, rows], np.inf)
        found[rows] = np.argpartition(scores, count - 1, axis=1)[:, :count]
    return found


def nearest(X: Array, count: int, metric: str) -> Indices:
    """For each sample, the ``count`` nearest others by distance, or by angle up to sign."""
    if metric not in {"euclidean", "angle"}:
        raise ValueError(f'metric must be "euclidean" or "angle", not {metric!r}.')
    X = X.astype(np.float64, copy=False)
    points = unit_rows(X) if metric == "angle" else X - X.mean(axis=0)
    if X.shape[1] <= _MAX_TREE_DIMENSION:
        return _search_tree(points, count, mirrored=metric == "angle")
    if metric == "angle":
        return most_similar(lambda rows: np.abs(points[rows] @ points.T), len(X), count)
    energies = 0.5 * (points**2).sum(axis=1)
    return most_similar(lambda rows: points[rows] @ points.T - energies, len(X), count)


def _search_tree(points: Array, count: int, mirrored: bool) -> Indices:
    n_samples = len(points)
    tree = KDTree(np.vstack([points, -points]) if mirrored else points)
    # Queries in the tree's own order stay in the cache.
    order = tree.indices[tree.indices < n_samples]
    found = np.empty((n_samples, count), np.intp)

    def query(start: int, stop: int) -> None:
        samples = order[start:stop]
        hits = tree.query(points[samples], count + 1)[1] % n_samples
        # A duplicate may come before the sample itself, or crowd it out.
        dropped = hits == samples[:, None]
        dropped[:, -1] = True
        others = np.arange(count + 1) != dropped.argmax(axis=1)[:, None]
        found[samples] = hits[others].reshape(-1, count)

    in_chunks(query, n_samples, cost=_TREE_QUERY_COST)
    return found
