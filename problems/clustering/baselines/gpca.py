"""Generalised PCA: subspaces from the gradients of a polynomial that vanishes on them."""

from collections.abc import Iterator
from math import comb

import numpy as np

from proxfuse import Array, unit_rows

from ...models.polynomials import Lifted, vanishing
from .affinity_clustering import AffinityClustering

_MAX_MONOMIALS = 500  # Far beyond what noisy data determines.
_MAX_SEARCHED_DIM = 10


class GPCA(AffinityClustering):
    """Vidal, Ma and Sastry's algebraic method, with differentiation and spectral clustering.

    In dim + 1 principal coordinates the subspaces are hyperplanes, so one polynomial
    p(x) = Π bᵢᵀx vanishes on all of them, and ∇p at a sample is the normal of its subspace. The
    clusters are the normalised cut of the squared cosines between the gradients. Noise soon
    spoils the polynomial, so this is a baseline.

    Parameters
    ----------
    n_clusters : int, default 2
    dim : int, optional
        Dimension of all the subspaces. By default, that at which one polynomial most clearly fits.
    affine : bool, default False
        Whether subspaces may miss the origin.
    max_samples : int, default 1000
        The most samples to use, up to 5,000. The others join the nearest subspace.

    Attributes
    ----------
    labels_, dims_, bases_, offsets_
        As for `SparseSubspaceClustering`.

    Examples
    --------
    >>> from proxfuse.problems import clustering_error, datasets
    >>> data = datasets.make_planes(3, 50, noise=0, outliers=0)
    >>> clustering_error(data.labels, GPCA(3, affine=True).fit_predict(data.X))
    0.0
    """

    def __init__(
        self,
        n_clusters: int = 2,
        dim: int | None = None,
        affine: bool = False,
        max_samples: int = 1000,
    ) -> None:
        self.n_clusters = n_clusters
        self.dim = dim
        self.affine = affine
        self.max_samples = max_samples

    def _affinities(self, Z: Array, X: Array) -> Iterator[Array]:
        fits = [self._normals(self._homogeneous(Z[:, : dim + 1])) for dim in self._dims(Z)]
        _, normals = max(fits, key=lambda fit: fit[0])
        yield np.square(normals @ normals.T)

    def _normals(self, Z: Array) -> tuple[float, Array]:
        """Return how much better the best polynomial fits than the next, and its unit gradients."""
        lifted = Lifted.monomials(Z, self.n_clusters)
        (misfits,), (best,) = vanishing(lifted.moments(np.ones((1, len(Z)))))
        return float(misfits[:2][-1] / misfits[0]), unit_rows(lifted.gradients @ best)

    def _dims(self, Z: Array) -> list[int]:
        """Return the dimensions to try: those whose polynomial the samples determine."""
        tried = [self.dim] if self.dim else range(1, min(max(Z.shape[1], 2), _MAX_SEARCHED_DIM + 1))
        sizes = {
            dim: comb(self.n_clusters + dim + bool(self.affine), self.n_clusters) for dim in tried
        }
        dims = [dim for dim, size in sizes.items() if size <= min(len(Z), _MAX_MONOMIALS)]
        if not dims:
            raise ValueError(
                f"The polynomial of {self.n_clusters} subspaces of dimension {tried[0]} has "
                f"{sizes[tried[0]]} coefficients, but GPCA fits no more than {_MAX_MONOMIALS} or "
                f"than n_samples={len(Z)}. Lower n_clusters or dim, or use SubspaceClustering."
            )
        return dims
