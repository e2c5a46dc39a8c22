"""A union of subspaces with sparse errors: the data model of Shen, Krim and Gu (2016)."""

from collections.abc import Sequence

import numpy as np
from sklearn.utils import Bunch

__all__ = ["make_corrupted_subspaces"]


def make_corrupted_subspaces(
    n_samples: int = 300,
    n_features: int = 30,
    n_clusters: int = 3,
    dim: int | Sequence[int] = 3,
    *,
    corrupted: int | float = 0.05,
    noise: float = 0.0,
    missing: int | float = 0,
    affine: bool = False,
    random_state: int | np.random.Generator | None = 0,
) -> Bunch:
    """Draw X = L + E + noise, where the rows of L lie in random subspaces and E is sparse.

    Bases are orthonormalised Gaussian matrices. Coefficients and errors are N(0, 1).

    Parameters
    ----------
    n_samples, n_features, n_clusters : int
        Rows, columns and subspaces. The rows are shared out evenly and shuffled.
    dim : int or sequence of int
        Dimension of every subspace, or of each.
    corrupted, missing : int or float
        Entries that get an error, and entries that become NaN: a count, or a share if a float.
    noise : float
        Standard deviation of the Gaussian noise on every entry.
    affine : bool
        Move each subspace off the origin by a Gaussian vector of about unit length.
    random_state : int, Generator or None
        Seed.

    Returns
    -------
    Bunch
        ``X``, ``labels``, ``bases`` (a list of n_features × dim matrices), ``offsets``,
        ``errors`` (E) and ``clean`` (L).

    Examples
    --------
    >>> data = make_corrupted_subspaces(24, 12, 2, 2, corrupted=3)
    >>> data.X.shape, int(np.count_nonzero(data.errors))
    ((24, 12), 3)
    """
    dims = np.full(n_clusters, dim) if np.ndim(dim) == 0 else np.asarray(dim)
    if (
        n_clusters < 1
        or dims.shape != (n_clusters,)
        or not 0 < min(dims) <= max(dims) <= n_features
    ):
        raise ValueError(
            f"dim must be from 1 to n_features={n_features}, once or for each of "
            f"n_clusters={n_clusters} subspaces; got {dim}."
        )
    rng = np.random.default_rng(random_state)
    bases = [np.linalg.qr(rng.normal(size=(n_features, size)))[0] for size in dims]
    offsets = affine * rng.normal(scale=n_features**-0.5, size=(n_clusters, n_features))
    labels = rng.permutation(n_samples) % n_clusters
    clean = offsets[labels]
    for cluster, basis in enumerate(bases):
        members = np.flatnonzero(labels == cluster)
        clean[members] += rng.normal(size=(len(members), basis.shape[1])) @ basis.T

    def entries(amount: int | float, name: str) -> np.ndarray:
        count = round(amount * clean.size) if isinstance(amount, float) else amount
        if not 0 <= count <= clean.size:
            raise ValueError(f"{name} must be a share of the {clean.size} entries, or a count.")
        return rng.choice(clean.size, count, replace=False)

    errors = np.zeros_like(clean)
    hit = entries(corrupted, "corrupted")
    errors.flat[hit] = rng.normal(size=len(hit))
    X = clean + errors
    if noise:
        X += rng.normal(scale=noise, size=X.shape)
    X.flat[entries(missing, "missing")] = np.nan
    return Bunch(X=X, labels=labels, bases=bases, offsets=offsets, errors=errors, clean=clean)
