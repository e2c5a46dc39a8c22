"""What :class:`SubspaceClustering` is asked for, and the samples that it works on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from proxfuse import Array, Engine, Graph, Indices, as_graph, kernel_graph

from ...models.subspace import SubspaceModel
from ...pipeline.noise import rounding_variances
from ...pipeline.scaling import FAR, ROUNDING
from ..frame import MANY_AXES, ROOMY_AXES, Frame, pull_in, spread_sample
from .kernels import KERNELS, Geometry

#: The first search runs on so many samples, and the second on so many.
FIRST_SAMPLES, LAST_SAMPLES = 1000, 20_000
_SAMPLES_PER_DIRECTION = 10  # The first search takes more, if that many subspaces are asked for.
_WORTH_SAMPLING = 1.25  # On fewer times as many samples, one search costs less than two.
_CALLABLE_NEIGHBOURS = 10
_FEW_LEVELS = 25  # A measurement that is rounded more coarsely would hardly be one.


@dataclass(frozen=True)
class Request:
    """The parameters of :class:`SubspaceClustering`."""

    n_clusters: int | None
    dim: int | None
    affine: bool
    lam: float | None
    kernel: Any
    refine: bool
    random_state: Any
    n_jobs: int | None
    solver: Engine | None

    def __post_init__(self) -> None:
        if isinstance(self.kernel, str) and self.kernel not in KERNELS:
            names = ", ".join(map(repr, KERNELS))
            raise ValueError(f"kernel is {self.kernel!r}. Use {names}, a callable or a graph.")

    @property
    def is_automatic(self) -> bool:
        """Whether starts may also come from other graphs than the kernel's."""
        return isinstance(self.kernel, str) and self.kernel == "auto"

    @property
    def has_graph(self) -> bool:
        """Whether the kernel is a graph on all the samples."""
        return not (isinstance(self.kernel, str) or callable(self.kernel))


class Samples:
    """The samples ``X``, their coordinates ``Z`` in a frame, and the ``order`` of distinct ones."""

    def __init__(self, X: Array, frame: Frame, request: Request) -> None:
        self.X, self.frame, self.request = X, frame, request
        self.Z, left_out = frame.decompose(X)
        self.order: Indices = np.arange(len(X))
        if not request.has_graph:
            order = frame.canonical_order(self.Z)
            self.order = order[left_out[order] <= FAR**2 * max(frame.remainder, ROUNDING)]
        if len(self.order) < (request.n_clusters or 1):
            raise ValueError(
                f"Only {len(self.order)} samples are distinct, too few for {request.n_clusters} "
                "subspaces. Lower n_clusters."
            )

    @cached_property
    def rounding(self) -> tuple[Array, bool]:
        """The variance of each column's rounding, and whether one column holds exact levels.

        A lone column with few values, such as the heights of parallel planes, is no coarser than
        the other columns. Several such columns are ratings, whose levels are no subspaces.
        """
        X = self.X[spread_sample(self.order, LAST_SAMPLES)]
        variances, most = rounding_variances(X), max(_FEW_LEVELS, self.request.n_clusters or 0)
        is_coarse = np.ptp(X, axis=0) < most * np.sqrt(12 * variances)
        others = variances[~is_coarse].max(initial=0)
        has_levels = bool(is_coarse.sum() == 1 and variances.max() > FAR * others)
        return variances.clip(max=others) if has_levels else variances, has_levels

    @cached_property
    def model(self) -> SubspaceModel:
        """The subspaces to choose from."""
        frame, request, spread = self.frame, self.request, self.frame.variances
        variances = self.rounding[0]
        rounding = frame.axes.T * (variances / frame.scaling.scale**2 + ROUNDING) @ frame.axes
        # Among many axes a dimension is easy to read off, and too high a one fits any few samples.
        min_dim = (request.dim or 1) if len(spread) <= MANY_AXES else 1
        # Outliers that are flat should be one more subspace, unless the count is given.
        least = 0.0 if request.n_clusters else spread.max() / FAR**2
        if len(spread) >= ROOMY_AXES:  # Or the outliers would stand in for the span of the data.
            least = spread.mean()
        affine = bool(request.affine)
        return SubspaceModel(spread, affine, min_dim, len(spread) - 1, rounding, least)

    @property
    def spans_a_subspace(self) -> bool:
        """Whether the data spans fewer dimensions than it could: its span is then a subspace."""
        could_span = min(self.X.shape[1], len(self.order) - self.request.affine)
        return self.frame.remainder < ROUNDING and len(self.frame.variances) < could_span

    def draw(self, size: int = FIRST_SAMPLES) -> tuple[Indices, Geometry, Graph]:
        """Return the rows of a sample, their geometry, and the kernel's graph on them."""
        request, kernel = self.request, self.request.kernel
        size = max(size, _SAMPLES_PER_DIRECTION * (request.n_clusters or 1) * (request.dim or 1))
        is_whole = request.has_graph or len(self.order) <= _WORTH_SAMPLING * size
        rows = self.order if is_whole else spread_sample(self.order, size)
        geometry = Geometry(pull_in(self.Z[rows]), request.affine, request.dim)
        if request.has_graph:
            return rows, geometry, as_graph(kernel, len(rows))
        if callable(kernel):
            graph = kernel_graph(self.X[rows], kernel, n_neighbors=_CALLABLE_NEIGHBOURS)
            return rows, geometry, graph
        return rows, geometry, KERNELS[kernel](geometry)
