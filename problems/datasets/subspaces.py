"""Samples near a union of subspaces: Ohlsson and Ljung's examples, planes, mixed dimensions.

Every generator returns a :class:`~sklearn.utils.Bunch` with ``X`` (samples in rows, in random
order), ``labels`` (-1 for an outlier), ``bases`` (a list of orthonormal D × dim arrays) and
``offsets`` (a point on each subspace, in rows).
"""

from collections.abc import Sequence

import numpy as np
from sklearn.utils import Bunch

from proxfuse import Array, Indices

__all__ = [
    "make_affine_lines",
    "make_crossing_lines",
    "make_mixed_subspaces",
    "make_planes",
    "make_random_lines",
    "make_single_line",
]

# Perpendicular to the normals (−1, −0.5) and (−1, 0.5) of (13) and (17), and of the same length.
_CROSSING = [[0.5, -1.0], [0.5, 1.0]]


def make_single_line(
    n_samples: int = 100, *, noise: float = 0.1, random_state: int | None = 0
) -> Bunch:
    """Draw Example 1: x = (1, 0)·s + ε, with s ~ U(−0.5, 0.5) and ε ~ N(0, noise²·I).

    Examples
    --------
    >>> make_single_line().X.shape
    (100, 2)
    """
    return _plane_lines([[1.0, 0.0]], [[0.0, 0.0]], n_samples, noise, random_state)


def make_crossing_lines(
    n_samples: int = 120, *, noise: float = 0.07, random_state: int | None = 0
) -> Bunch:
    """Draw Example 2: two equally likely lines through the origin, with normals (−1, ∓0.5).

    Examples
    --------
    >>> len(make_crossing_lines().bases)
    2
    """
    return _plane_lines(_CROSSING, [[0.0, 0.0]] * 2, n_samples, noise, random_state)


def make_affine_lines(
    n_samples: int = 120, *, noise: float = 0.004**0.5, random_state: int | None = 0
) -> Bunch:
    """Draw Example 4: a horizontal line through (0, −0.7), and the two lines of Example 2.

    Examples
    --------
    >>> make_affine_lines().offsets[0]
    array([ 0. , -0.7])
    """
    offsets = [[0.0, -0.7], [0.0, 0.0], [0.0, 0.0]]
    return _plane_lines([[1.0, 0.0], *_CROSSING], offsets, n_samples, noise, random_state)


def make_random_lines(
    n_lines: int = 10,
    n_features: int = 100,
    n_per_line: int = 40,
    *,
    noise: float = 0.5,
    random_state: int | None = 0,
) -> Bunch:
    """Draw Example 3, read as lines: x = ±U(0.5, 1.5)·b + ε, with one b ~ N(0, I) for each line.

    Examples
    --------
    >>> make_random_lines().X.shape
    (400, 100)
    """
    rng = np.random.default_rng(random_state)
    spans = list(rng.normal(size=(n_lines, n_features, 1)))
    labels = rng.permutation(np.arange(n_lines).repeat(n_per_line))
    lengths = rng.choice([-1, 1], (len(labels), 1)) * rng.uniform(0.5, 1.5, (len(labels), 1))
    return _place(lengths, labels, spans, np.zeros((n_lines, n_features)), noise, rng)


def make_planes(
    n_planes: int = 4,
    n_per_plane: int = 200,
    *,
    noise: float = 0.01,
    outliers: float = 0.3,
    random_state: int | None = 0,
) -> Bunch:
    """Draw randomly turned squares of side 2 in R³, with centres in U(−0.5, 0.5)³.

    The share ``outliers`` of all samples is uniform in (−1.5, 1.5)³.

    Examples
    --------
    >>> float((make_planes().labels == -1).mean().round(2))
    0.3
    """
    if not 0 <= outliers < 1:
        raise ValueError(f"outliers is a share of all samples, in [0, 1), but is {outliers}.")
    rng = np.random.default_rng(random_state)
    spans = list(np.linalg.qr(rng.normal(size=(n_planes, 3, 2))).Q)
    centres = rng.uniform(-0.5, 0.5, (n_planes, 3))
    n_outliers = round(n_planes * n_per_plane * outliers / (1 - outliers))
    labels = rng.permutation(
        np.arange(-1, n_planes).repeat([n_outliers] + [n_per_plane] * n_planes)
    )
    data = _place(rng.uniform(-1, 1, (len(labels), 2)), labels, spans, centres, noise, rng)
    data.X[labels == -1] = rng.uniform(-1.5, 1.5, (n_outliers, 3))
    return data


def make_mixed_subspaces(
    dims: Sequence[int] = (1, 2, 3, 5),
    n_features: int = 20,
    n_per_subspace: int = 100,
    *,
    noise: float = 0.02,
    random_state: int | None = 0,
) -> Bunch:
    """Draw random linear subspaces of the dimensions ``dims``, with N(0, 1) coefficients.

    Examples
    --------
    >>> [basis.shape[1] for basis in make_mixed_subspaces().bases]
    [1, 2, 3, 5]
    """
    if max(dims) > n_features:
        raise ValueError(f"A subspace of dimension {max(dims)} needs as many features or more.")
    rng = np.random.default_rng(random_state)
    spans = [np.linalg.qr(rng.normal(size=(n_features, dim))).Q for dim in dims]
    labels = rng.permutation(np.arange(len(dims)).repeat(n_per_subspace))
    coefficients = rng.normal(size=(len(labels), max(dims)))
    return _place(coefficients, labels, spans, np.zeros((len(dims), n_features)), noise, rng)


def _plane_lines(
    directions: list[list[float]],
    offsets: list[list[float]],
    n_samples: int,
    noise: float,
    random_state: int | None,
) -> Bunch:
    rng = np.random.default_rng(random_state)
    labels = rng.integers(len(directions), size=n_samples)
    spans = list(np.array(directions)[:, :, None])
    positions = rng.uniform(-0.5, 0.5, (n_samples, 1))
    return _place(positions, labels, spans, np.array(offsets), noise, rng)


def _place(
    coefficients: Array,
    labels: Indices,
    spans: Sequence[Array],
    offsets: Array,
    noise: float,
    rng: np.random.Generator,
) -> Bunch:
    """Return x = span·coefficients + offset + ε for each sample's subspace."""
    X = rng.normal(scale=noise, size=(len(labels), offsets.shape[1]))
    for label, (span, offset) in enumerate(zip(spans, offsets, strict=True)):
        members = labels == label
        X[members] += coefficients[members, : span.shape[1]] @ span.T + offset
    bases = [span / np.linalg.norm(span, axis=0) for span in spans]
    return Bunch(X=X, labels=labels, bases=bases, offsets=offsets)
