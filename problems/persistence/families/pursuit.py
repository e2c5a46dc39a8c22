"""Saved models of subspace pursuit and the baselines."""

import numpy as np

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
    if model.type == "SubspacePursuit":
        # Released versions labelled and cleaned every row, and took no account of rounding.
        model.parameters["outliers"] = False
        rounding, affine = np.zeros(model.fitted["n_features_in_"]), model.parameters["affine"]
        for subspace in model.fitted["subspaces_"]:
            subspace.fields |= {"rounding": rounding, "affine": bool(affine)}
