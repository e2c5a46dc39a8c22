"""First guesses at the subspaces: from neighbour graphs, or grown from single rows."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.utils.extmath import randomized_svd

from proxfuse import Array, CosineKernel, Graph, knn_graph, unit_rows

from ..spectral import spectral_partition
from ..subspaces import principal_axes
from .subspace import RESOLUTION, NoisySubspace

# Rough cleaning clips residuals at this multiple of their row's median size: two standard
# deviations of a Gaussian.
_CLIP = 3.0
# A row that is mostly zeros would be wiped out, so it is clipped at the data's own scale instead.
_LOOSE_CLIP = 10.0
_PASSES_PER_RANK = 3
_N_NEIGHBORS = 9
_KERNEL_POWER = 4


def medians(rows: Array) -> Array:
    """Return the upper median of each row's numbers, or zero. Much faster than ``nanmedian``."""
    middle = np.count_nonzero(rows == rows, axis=1) // 2
    values: Array = np.sort(rows)[np.arange(len(rows)), middle]  # NaN sorts last.
    return np.nan_to_num(values)


def rough_clean(X: Array, rank: int) -> Array:
    """Fill gaps and clip gross errors, around a low-rank fit of all the rows together.

    The rank doubles from zero, so that an error is clipped before it can claim a component.
    """
    # Large columns are scaled down meanwhile, or all of their entries would be clipped.
    sizes = medians(np.abs(X.T))
    units = np.maximum(sizes / (np.median(sizes) or np.inf), 1)
    X, missing = X / units, np.isnan(X)

    def clip_around(fit: Array) -> Array:
        residuals = X - fit
        limits = _CLIP * medians(np.abs(residuals))[:, None]
        limits[limits == 0] = _LOOSE_CLIP
        residuals[missing] = 0
        return np.asarray(fit + residuals.clip(-limits, limits))

    cleaned, size = clip_around(np.zeros_like(X)), 0
    while size < rank:
        size = min(max(2 * size, 1), rank)
        axes = randomized_svd(cleaned, size, n_iter=1, random_state=0)[2].T
        for _ in range(_PASSES_PER_RANK):
            scores = np.linalg.qr(cleaned @ axes)[0]
            axes = cleaned.T @ scores
            cleaned = clip_around(scores @ axes.T)
    return np.asarray(cleaned * units)


def directions(rows: Array, affine: bool) -> Array:
    """Return unit vectors that lie in linear subspaces, even if the rows lie in affine ones."""
    return unit_rows(np.column_stack([rows, np.ones((len(rows), int(affine)))]))


def neighbour_graph(rows: Array, n_clusters: int, affine: bool, rank: int, ridge: bool) -> Graph:
    """Join each row to its neighbours by angle.

    Whitening the ``rank`` leading components first pushes nearby subspaces apart. The others are
    dropped, or with ``ridge`` are faded out.
    """
    left, values, _ = randomized_svd(directions(rows, affine), 4 * rank, n_iter=2, random_state=0)
    knee = max(values[min(rank, len(values) - 1)], RESOLUTION)
    features = left * values / np.hypot(values, knee if ridge else RESOLUTION)
    n_neighbors = int(np.clip(len(rows) // (2 * n_clusters), 1, _N_NEIGHBORS))
    kept = features if ridge else features[:, :rank]
    return knn_graph(kept, n_neighbors, CosineKernel(_KERNEL_POWER), metric="angle")


def graph_start(
    rows: Array, graph: Graph, dims: Sequence[int], affine: bool
) -> list[NoisySubspace]:
    """Cut the graph and fit each part, giving the larger dimensions to those that need them."""
    labels = spectral_partition(graph.to_sparse(), len(dims))
    parts = [rows[labels == label] for label in range(len(dims))]
    if len(set(dims)) > 1:
        misfits = np.array([_log_misfits(part, dims, affine) for part in parts])
        parts = [parts[part] for part in linear_sum_assignment(misfits.T)[1]]
    return [NoisySubspace.through(part, dim, affine) for part, dim in zip(parts, dims, strict=True)]


def _log_misfits(rows: Array, dims: Sequence[int], affine: bool) -> list[float]:
    """Log of the mean square that a subspace of each dimension leaves unexplained."""
    variances = principal_axes(rows - affine * rows.mean(axis=0))[0]
    return [np.log(variances[dim:].sum() + RESOLUTION**2) for dim in dims]


def local_start(
    rows: Array, size: int, dim: int, affine: bool, rng: np.random.Generator
) -> NoisySubspace:
    """Fit a subspace to the ``size`` rows that are nearest, by angle, to a random one."""
    unit = directions(rows, affine)
    closeness = np.abs(unit @ unit[rng.integers(len(rows))])
    return NoisySubspace.through(rows[np.argsort(closeness)[-size:]], dim, affine)
