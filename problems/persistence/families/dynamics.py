"""Saved models of dynamic systems."""

from ..plain import Saved

ESTIMATORS = ("PWARX",)
RECORDS: dict[str, tuple[str, ...]] = {
    "models.hinges": ("Hinges",),
    "sysid.dynamics.identified": ("CandidateScore", "Identified"),
    "sysid.dynamics.switches": ("Switches",),
    "sysid.lags": ("Lags",),
}


def migrate(model: Saved) -> None:
    """Bring an estimator of format 1 or 2 to today's attributes."""
