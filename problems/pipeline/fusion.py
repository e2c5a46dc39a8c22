"""The first half of every sum-of-norms estimator: the groups that fuse along a short λ path."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from proxfuse import Array, Indices, Problem, follow_path, fused_groups, non_negative, solve

# Groups that are worth fitting appear within this factor below the λ that fuses everything.
_PATH_RANGE = 300
_AMPLE_MARGIN, _LEAST_LOAD = 100, 1e-12


@dataclass(frozen=True)
class FusionPath:
    """The number of groups and the residual of their unpenalised fits, for each λ.

    Examples
    --------
    >>> from proxfuse.problems import SubspaceClustering, datasets
    >>> path = SubspaceClustering().fit(datasets.make_crossing_lines().X).path_
    >>> bool(path.n_groups[0] > path.n_groups[-1])
    True
    """

    lams: Array
    n_groups: Indices
    residuals: Array


def fusion_path(
    problem: Problem, lams: ArrayLike | None = None, *, n_lams: int = 8, tol: float = 1e-3
) -> tuple[Array, Indices]:
    """Return ascending values of λ, and for each a row that labels the samples' fused groups.

    ``problem`` is built with ``lam=1`` and has its sum of norms as the first term. Without
    ``lams``, they rise geometrically to about where each component of the graph becomes one group.

    Examples
    --------
    >>> from proxfuse import chain_graph
    >>> from proxfuse.problems import convex_clustering_problem
    >>> problem = convex_clustering_problem([[0.0], [1.0], [9.0]], chain_graph(3), 1.0)
    >>> fusion_path(problem, [0.1, 2.0, 10.0])[1].tolist()
    [[0, 1, 2], [0, 0, 1], [0, 0, 0]]
    """
    if lams is None:
        lams = fusing_lam(problem) * np.geomspace(1 / _PATH_RANGE, 1, n_lams)
    lams = np.sort(np.atleast_1d(non_negative(lams, "lam")))
    groupings = [fused_groups(problem, result) for result in follow_path(problem, lams, tol=tol)]
    return lams, np.array(groupings)


def fusing_lam(problem: Problem) -> float:
    """Estimate the least λ at which each component of the graph is one group.

    With everything fused, each edge's dual is the force through it. The forces of least energy
    peak at single edges, while a cut shares them out, so a high quantile stands for the cut.
    """
    weights = problem.terms[0].function.weights * problem.terms[0].weight
    if not weights.any():
        return 1.0
    # No cut needs to hold back more than the loss's whole pull.
    pull = sum(np.abs(problem.loss.grad(np.full(problem.shape, v))).sum() for v in (0.0, 1.0))
    ample = (pull or 1.0) / weights.mean()
    rigid = solve(problem.scaled(_AMPLE_MARGIN * ample), tol=1e-2)
    forces = np.linalg.norm(rigid.duals[0].reshape(len(weights), -1), axis=1)[weights > 0]
    weights = weights[weights > 0]
    load = np.quantile(forces / weights, 0.98, weights=weights, method="inverted_cdf")
    # Where one model fits a whole component exactly, the forces are only rounding.
    return float(max(load, _LEAST_LOAD * ample))
