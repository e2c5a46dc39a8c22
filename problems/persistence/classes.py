"""The only classes that a model file can name.

The names are part of the file format. A class may move to another module, but not change its name.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, NoReturn

ESTIMATORS = (
    "ConvexClustering",
    "GPCA",
    "KSubspaces",
    "LowRankRepresentation",
    "PWARX",
    "PWARegressor",
    "RobustPCA",
    "SegmentedRegression",
    "SparseSubspaceClustering",
    "SubspaceClustering",
    "SubspacePursuit",
    "SurfaceClustering",
)
# Frozen dataclasses, by the module that they are imported from.
RECORDS = {
    "proxfuse": ("AngleDistanceKernel", "AngleKernel", "CosineKernel", "GaussianKernel", "Graph"),
    "..clustering.frame": ("Frame",),
    "..clustering.automatic.mixture": ("Mixture",),
    "..clustering.pursuit.subspace": ("NoisySubspace",),
    "..clustering.surfaces.mixture": ("SurfaceMixture",),
    "..pipeline.fusion": ("FusionPath",),
    "..pipeline.scaling": ("Scaling",),
    "..models.hinges": ("Hinges",),
    "..sysid.dynamics.identified": ("CandidateScore", "Identified"),
    "..sysid.lags": ("Lags",),
    "..sysid.dynamics.switches": ("Switches",),
    "..models.partition": ("PiecewiseAffine", "Region"),
    ".classes": ("UnsavedFunction",),
}
_MODULES = {
    name: module for module, names in {"..": ESTIMATORS, **RECORDS}.items() for name in names
}


@dataclass(frozen=True)
class UnsavedFunction:
    """Stands for a parameter that was a Python function, which a file without code cannot hold."""

    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Say how to put the function back."""
        raise ValueError(
            f"The function {self.name} was not saved with this model. Give it again by set_params."
        )


def allowed_class(name: str) -> Any:
    """Return the class that a file calls ``name``, or None if it is not on the list."""
    if name not in _MODULES:
        return None
    return getattr(import_module(_MODULES[name], __package__), name)
