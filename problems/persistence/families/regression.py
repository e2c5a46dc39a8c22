"""Saved models of piecewise-affine, switched and fused regression."""

from ..plain import Saved

ESTIMATORS = ("FusedRegression", "PWARegressor", "SwitchedARX")
RECORDS: dict[str, tuple[str, ...]] = {
    "models.partition": ("PiecewiseAffine", "Region"),
    "regression.fused.places": ("Places",),
    "regression.fused.validation": ("ValidationPath",),
    "sysid.switched.model": ("SwitchedModel",),
}


def migrate(model: Saved) -> None:
    """Bring an estimator of format 1 or 2 to today's attributes."""
