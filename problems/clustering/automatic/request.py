"""What :class:`SubspaceClustering` is asked to look for, and the graph that its kernel means."""

from dataclasses import dataclass
from typing import Any

from proxfuse import Array, Graph, as_graph, kernel_graph

from .affinities import KERNELS, Geometry

_KERNEL_NEIGHBOURS = 10


@dataclass(frozen=True)
class Request:
    """The parameters of :class:`SubspaceClustering` that its stages share."""

    n_clusters: int | None
    dim: int | None
    affine: bool
    lam: float | None
    kernel: Any
    n_jobs: int | None

    def __post_init__(self) -> None:
        if isinstance(self.kernel, str) and self.kernel not in KERNELS:
            names = ", ".join(map(repr, KERNELS))
            raise ValueError(f"kernel is {self.kernel!r}. Use {names}, a callable or a graph.")

    @property
    def is_automatic(self) -> bool:
        """Whether starts may also come from other graphs, and from neighbourhoods in space."""
        return isinstance(self.kernel, str) and self.kernel == "auto"

    @property
    def has_graph(self) -> bool:
        """Whether the kernel is a graph on all the samples."""
        return not (isinstance(self.kernel, str) or callable(self.kernel))

    def graph(self, X: Array, geometry: Geometry) -> Graph:
        """Return the kernel's graph on the samples ``X``, whose geometry is given."""
        if self.has_graph:
            return as_graph(self.kernel, len(X))
        if callable(self.kernel):
            return kernel_graph(X, self.kernel, n_neighbors=_KERNEL_NEIGHBOURS)
        return KERNELS[self.kernel](geometry)
