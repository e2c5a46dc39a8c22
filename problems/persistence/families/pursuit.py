"""Saved models of subspace pursuit and the baselines."""

from ..plain import Saved

ESTIMATORS = (
    "GPCA",
    "LowRankRepresentation",
    "RobustPCA",
    "SparseSubspaceClustering",
    "SubspacePursuit",
)
RECORDS: dict[str, tuple[str, ...]] = {
    "clustering.pursuit.subspace": ("NoisySubspace",),
}


def migrate(model: Saved) -> None:
    """Bring an estimator of format 1 or 2 to today's attributes."""
