"""``proxfuse cluster``."""

from ..options import Cluster, Method
from ..outcome import Outcome
from .estimators import configured
from .labels import fitted

_ESTIMATORS = {
    Method.AUTO: ("SubspaceClustering", {}),
    Method.K_SUBSPACES: ("KSubspaces", {}),
    Method.SPARSE: ("SparseSubspaceClustering", {}),
    Method.LOW_RANK: ("LowRankRepresentation", {}),
    Method.GPCA: ("GPCA", {}),
    Method.SPHERES: ("SurfaceClustering", {"kind": "sphere"}),
    Method.QUADRICS: ("SurfaceClustering", {"kind": "quadric"}),
    Method.CONVEX: ("ConvexClustering", {}),
}


def run(options: Cluster) -> Outcome:
    """Fit ``SubspaceClustering``, or the estimator of another method, to a file."""
    name, settings = _ESTIMATORS[options.method]
    model = configured(name, options, f"--method {options.method}", **settings)
    return fitted("Clustering", model, options)
