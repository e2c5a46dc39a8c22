"""Saved models of segmentation."""

import numpy as np

from ..plain import Saved

ESTIMATORS = ("SegmentedRegression",)
RECORDS: dict[str, tuple[str, ...]] = {}


def migrate(model: Saved) -> None:
    """Bring an estimator of format 1 or 2, whose segments had no slopes, to today's attributes."""
    model.parameters["trend"] = False
    slopes = np.zeros(model.fitted["intercept_"].shape)
    model.fitted |= {"trend_": slopes, "noise_": None, "stationary_": None}
