"""The first half of every sum-of-norms estimator: the groups that fuse along a short λ path."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from proxfuse import Array, Engine, Indices, Problem, follow_path, fused_groups, non_negative, solve

# Groups that are worth fitting appear within this factor below the λ that fuses everything.
_PATH_RANGE = 300
# Groups settle long before this, also on data so exact that rounding keeps the gap from closing.
_MAX_ITER = 1000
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
    problem: Problem,
    lams: ArrayLike | None = None,
    *,
    n_lams: int = 8,
    tol: float = 1e-3,
    solver: Engine | None = None,
    reweight: int = 0,
) -> tuple[Array, Indices]:
    """Return ascending values of λ, and for each a row that labels the samples' fused groups.

    Parameters
    ----------
    problem : Problem
        Built with ``lam=1``, and with its sum of norms as the first term.
    lams : array_like, optional
        By default ``n_lams`` values, which rise geometrically to about where each component of
        the graph becomes one group.
    n_lams : int
    tol, solver
        As for `solve`.
    reweight : int
        Rounds at each λ that divide each edge's weight by 1 + ‖z‖ / s, where s is the mean of the
        differences that are not zero. That minimises a log penalty, and gives cleaner groups.

    Examples
    --------
    >>> from proxfuse import chain_graph
    >>> from proxfuse.problems import convex_clustering_problem
    >>> problem = convex_clustering_problem([[0.0], [1.0], [9.0]], chain_graph(3), 1.0)
    >>> fusion_path(problem, [0.1, 2.0, 10.0])[1].tolist()
    [[0, 1, 2], [0, 0, 1], [0, 0, 0]]
    """
    if lams is None:
        lams = fusing_lam(problem, solver) * np.geomspace(1 / _PATH_RANGE, 1, n_lams)
    lams = np.sort(np.atleast_1d(non_negative(lams, "lam")))
    groupings = []
    for result in follow_path(problem, lams, solver, tol=tol, callback=_is_enough):
        fusion, *others = problem.scaled(result.lam).terms
        for _ in range(reweight):
            if not (sizes := fusion.function.magnitudes(result.splits[0])).any():
                break
            weights = fusion.function.weights / (1 + sizes / sizes[sizes > 0].mean())
            lighter = replace(fusion, function=fusion.function.with_weights(weights))
            result = solve(
                problem.with_parts(terms=[lighter, *others]),
                solver,
                tol=tol,
                warm_start=result,
                callback=_is_enough,
            )
        groupings.append(fused_groups(problem, result))
    return lams, np.array(groupings)


def _is_enough(n_iter: int, state: object) -> bool:
    return n_iter >= _MAX_ITER


def fusing_lam(problem: Problem, solver: Engine | None = None) -> float:
    """Estimate the least λ at which each component of the graph is one group.

    With everything fused, the edges' duals are a flow. The flow of least energy peaks at single
    edges, while a cut shares it out, so a high quantile stands for the cut. This takes one rough
    solve, where `lam_max` takes several exact ones.
    """
    fusion = problem.terms[0]
    n_edges, size = fusion.operator.dimsd[0], fusion.operator.shape[0]
    if not n_edges:
        return 1.0
    # At zero, a norm's stiffness is the weight of each of its groups.
    slopes = fusion.weight * fusion.function.stiffness(np.zeros(size), 1.0)
    weights = np.repeat(slopes, size // len(slopes)).reshape(n_edges, -1).mean(axis=1)
    if not weights.any():
        return 1.0
    # No cut needs to hold back more than the loss's whole gradient.
    pull = sum(np.abs(problem.loss.grad(np.full(problem.size, v))).sum() for v in (0.0, 1.0))
    ample = (pull or 1.0) / weights.mean()
    rigid = solve(problem.scaled(_AMPLE_MARGIN * ample), solver, tol=1e-2, callback=_is_enough)
    flows = np.linalg.norm(rigid.duals[0].reshape(len(weights), -1), axis=1)[weights > 0]
    weights = weights[weights > 0]
    load = np.quantile(flows / weights, 0.98, weights=weights, method="inverted_cdf")
    # Where one model fits a whole component exactly, the flows are only rounding.
    return float(max(load, _LEAST_LOAD * ample))
