"""``proxfuse cluster``."""

from importlib import import_module
from typing import Any

from ..options import Cluster, Method
from ..outcome import Outcome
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
    return fitted("Clustering", _estimator(options), options)


def _estimator(options: Cluster) -> Any:
    name, settings = _ESTIMATORS[options.method]
    model = getattr(import_module("...", __package__), name)(**settings)
    defaults = model.get_params()
    for option, parameter, value, unset in [
        ("--clusters", "n_clusters", options.clusters, None),
        ("--dim", "dim", options.dim, None),
        ("--affine", "affine", options.affine, False),
        ("--lam", "lam", options.lam, None),
        ("--kernel", "kernel", options.kernel, "auto"),
        ("--no-refine", "refine", not options.plain, True),
        ("--seed", "random_state", options.seed, 0),
        ("--jobs", "n_jobs", options.jobs, None),
    ]:
        if value != unset and parameter not in defaults:
            raise ValueError(f"--method {options.method} takes no {option}.")
        if value != unset:
            model.set_params(**{parameter: value})
        elif value is None and defaults.get(parameter) is not None:
            raise ValueError(f"--method {options.method} needs {option}.")
    return model
