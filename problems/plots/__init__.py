"""Pictures of fitted models and of solves.

Each function draws on the matplotlib axes ``ax``, or on new ones, and returns them.
"""

from .corruption import plot_corruption
from .groups import plot_groups
from .hinges import plot_hinges, plot_sizes
from .partition import plot_partition
from .series import plot_residuals, plot_segments, plot_simulation
from .solves import plot_convergence, plot_graph, plot_path
from .subspaces import plot_separation, plot_subspaces

__all__ = [
    "plot_convergence",
    "plot_corruption",
    "plot_graph",
    "plot_groups",
    "plot_hinges",
    "plot_partition",
    "plot_path",
    "plot_residuals",
    "plot_segments",
    "plot_separation",
    "plot_simulation",
    "plot_sizes",
    "plot_subspaces",
]
