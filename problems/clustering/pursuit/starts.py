"""First guesses at the subspaces: from neighbour graphs, or grown from single rows."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.utils.extmath import randomized_svd

from proxfuse import Array, CosineKernel, Graph, knn_graph, unit_rows

from ...pipeline.noise import medians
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


def neighbour_graph(rows: Array, n_clusters: int, affine: bool, rank: int) -> Graph:
    """Join each row to its neighbours by angle.

    Whitening the ``rank`` leading components first, and fading out the others, pushes nearby
    subspaces apart.
    """
    left, values, _ = randomized_svd(directions(rows, affine), 4 * rank, n_iter=2, random_state=0)
    knee = max(values[min(rank, len(values) - 1)], RESOLUTION)
    features = left * values / np.hypot(values, knee)
    n_neighbors = int(np.clip(len(rows) // (2 * n_clusters), 1, _N_NEIGHBORS))
    return knn_graph(features, n_neighbors, CosineKernel(_KERNEL_POWER), metric="angle")


def graph_start(rows: Array, graph: Graph, blanks: Sequence[NoisySubspace]) -> list[NoisySubspace]:
    """Cut the graph and fit each part, giving the larger dimensions to those that need them."""
    labels, dims = spectral_partition(graph.to_sparse(), len(blanks)), [s.dim for s in blanks]
    parts = [rows[labels == label] for label in range(len(blanks))]
    if len(set(dims)) > 1:
        spectra = [principal_axes(part - blanks[0].affine * part.mean(axis=0))[0] for part in parts]
        misfits = [[variances[dim:].sum() + RESOLUTION**2 for variances in spectra] for dim in dims]
        parts = [parts[part] for part in linear_sum_assignment(np.log(misfits))[1]]
    return [blank.through(part) for blank, part in zip(blanks, parts, strict=True)]


def local_start(
    rows: Array, size: int, blank: NoisySubspace, rng: np.random.Generator
) -> NoisySubspace:
    """Fit a subspace to the ``size`` rows that are nearest, by angle, to a random one."""
    unit = directions(rows, blank.affine)
    closeness = np.abs(unit @ unit[rng.integers(len(rows))])
    return blank.through(rows[np.argsort(closeness)[-size:]])
