"""Saved models of piecewise-affine regression."""

from ..plain import Saved

ESTIMATORS = ("PWARegressor",)
RECORDS: dict[str, tuple[str, ...]] = {
    "models.partition": ("PiecewiseAffine", "Region"),
}


def migrate(model: Saved) -> None:
    """Bring an estimator of format 1 or 2 to today's attributes."""
