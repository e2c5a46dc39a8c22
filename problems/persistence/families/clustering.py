"""Saved models of subspace, surface and convex clustering."""

from ..plain import Saved

ESTIMATORS = ("ConvexClustering", "KSubspaces", "SubspaceClustering", "SurfaceClustering")
RECORDS: dict[str, tuple[str, ...]] = {
    "clustering.automatic.mixture": ("Mixture",),
    "clustering.frame": ("Frame",),
    "clustering.surfaces.mixture": ("SurfaceMixture",),
    "pipeline.fusion": ("FusionPath",),
    "pipeline.scaling": ("Scaling",),
}


def migrate(model: Saved) -> None:
    """Bring an estimator of format 1 or 2 to today's attributes."""
