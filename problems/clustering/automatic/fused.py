"""The convex step: groups of samples whose normals fuse under (11) or (15)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from proxfuse import Array, Graph, Indices

from ...parallel import run_jobs
from ...pipeline.fusion import FusionPath, fusion_path
from ...specs.affine_subspace import affine_subspace_problem
from ...specs.subspace import subspace_problem
from ..subspaces import principal_axes
from .affinities import FEW_AXES, Geometry

# Every subspace lies in a hyperplane, so a few leading coordinates are enough to group samples.
_MAX_COORDINATES = 6
_UNIT_ROW_LAMS = (0.01, 2.0)  # On whitened unit rows and unit weights, groups form in this range.


@dataclass(frozen=True)
class FusedGroups:
    """Ascending values of λ, and for each a row that labels the samples' fused groups."""

    lams: Array
    groupings: Indices

    def path(self, Z: Array, dim: int, affine: bool, scale: float) -> FusionPath:
        """Count the groups, and sum the squared distances to their subspaces, scaled back."""
        residuals = np.zeros(len(self.lams))
        for step, groups in enumerate(self.groupings):
            for label in np.flatnonzero(np.bincount(groups) > dim + affine):
                group = Z[groups == label]
                spectrum = principal_axes(group - affine * group.mean(axis=0))[0]
                residuals[step] += len(group) * spectrum[dim:].sum()
        return FusionPath(self.lams, self.groupings.max(axis=1) + 1, residuals * scale * scale)


def fuse(
    geometry: Geometry, graph: Graph, lam: float | None, n_lams: int, n_jobs: int | None
) -> list[FusedGroups]:
    """Solve a path, or the one value ``lam``, for each of a few choices of the vector a.

    A normal at right angles to a cannot be found, so in few dimensions a is each principal axis in
    turn. In more, the coordinates are whitened, and a lies evenly between the axes.
    """
    lams = None if lam is None else np.array([lam])
    if geometry.Z.shape[1] <= FEW_AXES:
        points, affine, directions = geometry.Z, geometry.affine, np.eye(geometry.Z.shape[1])
    else:
        points, affine = geometry.whitened(_MAX_COORDINATES), False
        directions = np.full((1, points.shape[1]), points.shape[1] ** -0.5)
        if lams is None and graph.weights.any():
            lams = np.geomspace(*_UNIT_ROW_LAMS, n_lams) / graph.weights.mean()
    return run_jobs(partial(_solve_path, points, graph, affine, lams, n_lams), directions, n_jobs)


def _solve_path(
    points: Array, graph: Graph, affine: bool, lams: Array | None, n_lams: int, a: Array
) -> FusedGroups:
    problem = (affine_subspace_problem if affine else subspace_problem)(points, graph, 1.0, a)
    return FusedGroups(*fusion_path(problem, lams, n_lams=n_lams))
