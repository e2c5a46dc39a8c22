"""Saved models of segmentation."""

from ..plain import Saved

ESTIMATORS = ("SegmentedRegression",)
RECORDS: dict[str, tuple[str, ...]] = {}


def migrate(model: Saved) -> None:
    """Bring an estimator of format 1 or 2 to today's attributes."""
