"""The directions from which data of many features are seen."""

from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from proxfuse import Array

_MAX_RANK = 100  # Whitening more directions would show contrasts that are only chance.
_RANK_TOLERANCE = 1e-6
# Camera angles from which all three axes are legible.
_ELEVATIONS = (15, 25, 35)
_AZIMUTHS = tuple(quarter + angle for quarter in range(0, 360, 90) for angle in (20, 35, 55, 70))


def principal_view(X: Array, names: list[str], n_axes: int) -> tuple[Array, Array, list[str]]:
    """Return an origin, ``n_axes`` directions (in columns) and their names to show ``X`` along.

    They are the features if there are few enough, and else the leading principal axes.
    """
    n_features = X.shape[1]
    if n_features <= n_axes:
        return np.zeros(n_features), np.eye(n_features, n_axes), [*names, "", ""][:n_axes]
    origin = X.mean(axis=0, dtype=float)
    centred = np.vstack([X - origin, np.zeros((n_axes, n_features))])
    directions = randomized_svd(centred / (np.abs(centred).max() or 1), n_axes, random_state=0)[2]
    return origin, directions.T, [f"principal axis {axis + 1}" for axis in range(n_axes)]


def contrasting_view(
    X: Array, labels: Array, rank: int, n_axes: int
) -> tuple[Array, Array, list[str]]:
    """Return a view, as above, in which each group stretches along a direction of its own.

    Once the data are whitened, a group's leading axis is the one least shared with the others.
    """
    X, labels = X[labels >= 0], labels[labels >= 0]
    origin, leading, _ = principal_view(X, [""] * X.shape[1], min(rank, X.shape[1], _MAX_RANK))
    coordinates = (X - origin) @ leading
    coordinates /= np.abs(coordinates).max() or 1
    whitening = np.linalg.pinv(np.linalg.qr(coordinates, mode="r"), _RANK_TOLERANCE)
    groups = [coordinates[labels == label] @ whitening for label in np.unique(labels)]
    own_axes = [np.linalg.eigh(group.T @ group)[1][:, ::-1] for group in groups]
    count = max(len(groups), n_axes)
    arms = np.column_stack([own_axes[n % len(groups)][:, n // len(groups)] for n in range(count)])
    # With more groups than axes, their arms fan out evenly around the last axis.
    angles = np.pi * (n_axes - 1) * np.arange(count) / count
    fan = np.column_stack([np.cos(angles), np.sin(angles), np.full(count, 0.5)])[:, :n_axes]
    directions = leading @ whitening @ arms @ (fan if count > n_axes else np.eye(n_axes))
    names = [f"projection {axis + 1}" for axis in range(n_axes)]
    return origin, directions / (np.linalg.norm(directions, axis=0).max() or 1), names


def look_along(ax: Any, planes: Array) -> None:
    """Turn the camera to where no plane faces it, so that none hides the others."""
    spans = np.ptp([ax.get_xlim(), ax.get_ylim(), ax.get_zlim()], axis=1) / ax.get_box_aspect()
    sides = (planes[:, [1, 3]] - planes[:, :1]) / spans
    normals = np.cross(sides[:, 0], sides[:, 1])
    elevation, azimuth = np.radians(np.meshgrid(_ELEVATIONS, _AZIMUTHS)).reshape(2, -1)
    sight = np.array([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)]) * np.cos(elevation)
    best = np.abs(normals @ sight).max(axis=0).argmin()
    ax.view_init(np.degrees(elevation[best]), np.degrees(azimuth[best]))
