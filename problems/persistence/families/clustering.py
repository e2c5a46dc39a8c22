"""Saved models of subspace, surface and convex clustering."""

from typing import Any

import numpy as np

from ..plain import Record, Saved

ESTIMATORS = ("ConvexClustering", "KSubspaces", "SubspaceClustering", "SurfaceClustering")
RECORDS: dict[str, tuple[str, ...]] = {
    "clustering.frame": ("Frame",),
    "clustering.union.mixture": ("SubspaceMixture",),
    "models.subspaces": ("Subspaces",),
    "models.surface": ("Surfaces",),
    "pipeline.fusion": ("FusionPath",),
    "pipeline.scaling": ("Scaling",),
}


def migrate(model: Saved) -> None:
    """Bring an estimator of format 1 or 2 to today's attributes."""
    if model.type == "SubspaceClustering" and model.fitted["mixture_"] is not None:
        model.fitted["mixture_"] = _subspace_mixture(model.fitted["mixture_"].fields)
    if model.type == "SurfaceClustering":
        old = model.fitted.pop("mixture_")
        # Only each share over its area was kept, and only that ratio is used.
        ones = np.ones(len(old["coefficients"]))
        fields = {"coefficients": old["coefficients"], "areas": ones}
        model.fitted["surfaces_"] = Record("Surfaces", fields | {"noise": old["noise"] ** 2 * ones})
        model.fitted["shares_"] = old["densities"]


def _subspace_mixture(old: dict[str, Any]) -> Record:
    """Turn the rules by which the old record labelled samples into the numbers of the new one."""
    shares, slack, codims = old["shares"], old["slack"], len(old["spread"]) - old["dims"]
    typical_noise = np.exp(np.average(np.log(old["noise"]), weights=shares[:-1]))
    kept = ("dims", "means", "axes", "extents", "noise", "tail", "centre")
    subspaces = {name: old[name] for name in kept} | {
        "rounding": 1e-12 * codims,
        "sizes": shares[:-1],
        "spread": np.maximum(old["spread"], (1 + 50 / codims.min()) * slack * typical_noise),
    }
    fields = {
        "subspaces": Record("Subspaces", subspaces),
        "shares": np.append(shares[:-1], shares[-1] * np.exp(-0.25)),
        "reach": slack * (codims + 4 * np.sqrt(2 * codims) + 50 * (shares[-1] < 0.1)),
        "horizon": 0.0,
    }
    return Record("SubspaceMixture", fields)
