"""The convex step: groups of samples whose normals fuse under (11) or (15)."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from proxfuse import Array, Graph, Indices

from ...models.subspace import SubspaceModel
from ...pipeline.criterion import EVEN_FILL
from ...pipeline.em import EM
from ...pipeline.fusion import FusionPath, fusion_path
from ...pipeline.labels import memberships_of
from ..subspaces import principal_axes
from .kernels import FEW_AXES, Geometry
from .request import Request

# Every subspace lies in a hyperplane, so a few leading coordinates are enough to group samples.
_MAX_COORDINATES = 6
_UNIT_ROW_LAMS = (0.01, 2.0)  # On whitened unit rows and unit weights, groups form in this range.
# Numbers of λ and tolerances. With no refinement to follow, the groups have to be right.
_ROUGH_PATH, _FINE_PATH = (6, 1e-2), (16, 1e-3)
_SAMPLES_PER_GROUP = 3  # A group counts if it has this many times the samples that determine it.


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


class Grouping(NamedTuple):
    """The memberships of the large groups at one λ of a path."""

    memberships: Array
    lam: float
    fused: FusedGroups


def fuse(
    model: SubspaceModel, geometry: Geometry, graph: Graph, request: Request, a: Array | None = None
) -> FusedGroups:
    """Solve a path, or the one λ that is asked for. Many coordinates are whitened and cut down."""
    points, lams = geometry.Z, None if request.lam is None else np.array([request.lam])
    n_lams, tol = _ROUGH_PATH if request.refine else _FINE_PATH
    if points.shape[1] > FEW_AXES:
        points, model = geometry.whitened(_MAX_COORDINATES), replace(model, affine=False)
        if lams is None and graph.weights.any():
            lams = np.geomspace(*_UNIT_ROW_LAMS, n_lams) / graph.weights.mean()
    problem = model.spec(points, graph, a)
    return FusedGroups(*fusion_path(problem, lams, n_lams=n_lams, tol=tol, solver=request.solver))


def best_grouping(
    em: EM, paths: list[FusedGroups], count: int | None, most: int | None
) -> Grouping | None:
    """Return the grouping whose refit scores best, of those nearest to ``count`` large groups."""
    enough = min(_SAMPLES_PER_GROUP * (em.model.min_size - 1), len(em.rows) // (count or 1))
    groupings = [
        Grouping(memberships, float(lam), fused)
        for fused in paths
        for lam, labels in zip(fused.lams, fused.groupings, strict=True)
        if len(memberships := memberships_of(labels, enough, count or most))
    ]

    def merit(grouping: Grouping) -> tuple[int, float]:
        return len(grouping.memberships) if count else 0, EVEN_FILL(em.step(grouping.memberships))

    return max(groupings, key=merit, default=None)
