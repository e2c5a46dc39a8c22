"""Keeping isolated samples out of the frame, where their energy would hide the subspaces."""

import numpy as np

from proxfuse import Array, unit_rows

from ...pipeline.scaling import FAR, ROUNDING
from ..frame import MANY_AXES, Frame, spread_sample

_SAMPLES = 1000
_NEIGHBOURS = 20


def screened_frame(X: Array, affine: bool, min_axes: int) -> Frame:
    """Fit the frame of ``X``, without its isolated samples if they take up most of the axes.

    A sample is isolated if it is far from the span of its nearest neighbours.
    """
    frame = Frame.fit(X, affine, min_axes)
    if len(frame.variances) <= MANY_AXES:
        return frame
    Z = frame.coordinates(X)
    rows = spread_sample(frame.canonical_order(Z), _SAMPLES)
    points = unit_rows(np.pad(Z[rows], ((0, 0), (0, int(affine))), constant_values=1))
    nearest = np.argsort(-np.abs(points @ points.T), axis=1)[:, 1 : _NEIGHBOURS + 1]
    spans = np.linalg.qr(points[nearest].mT).Q
    residuals = 1 - np.square(points[:, None] @ spans).sum(axis=(1, 2))
    isolated = residuals > FAR**2 * max(np.median(residuals), ROUNDING)
    if not isolated.any():
        return frame
    screened = Frame.fit(X[rows[~isolated]], affine, min_axes)
    return screened if 2 * len(screened.variances) <= len(frame.variances) else frame
