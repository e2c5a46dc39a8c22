"""The whole pipeline: spec, path, fused groups, refit, and the choice of the count."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from proxfuse import Engine, GraphLike, as_graph, finite_array

from ..checks import check_lam
from .em import EM, Fit
from .fusion import fusion_path
from .labels import memberships_of
from .local_model import LocalModel
from .priors import Prior, Shares
from .proposals import Proposals, groups_of
from .search import MixtureSearch

#: A start has at most so many of a grouping's groups. The search adds any that it lacks.
START_GROUPS = 12


def fit_mixture(
    model: LocalModel[Any],
    rows: ArrayLike,
    graph: GraphLike,
    *,
    prior: Prior | None = None,
    n_components: int | None = None,
    lam: float | None = None,
    solver: Engine | None = None,
    n_jobs: int | None = None,
) -> Fit:
    """Find the components of a mixture of local models, and their number.

    The model's spec is solved along a path of λ. The groups that fuse start EM and propose new
    components. Components are then added, merged and dropped for as long as that raises

        log-likelihood − (log N)/2·n_parameters.

    Parameters
    ----------
    model : LocalModel
    rows : array_like of shape (N, ...)
        The samples, as the model reads them.
    graph : Graph, networkx.Graph or sparse matrix
        Joins samples that are likely to share a component.
    prior : Prior, optional
        By default a component is equally likely at every sample.
    n_components : int, optional
        By default it is found from the data. If the data cannot keep so many apart, the result has
        the nearest count.
    lam : float, optional
        One λ in place of the path.
    solver : Engine, optional
    n_jobs : int, optional
        Number of joblib workers for the starts.

    Examples
    --------
    Levels in noise of unit variance:

    >>> from proxfuse import chain_graph
    >>> from proxfuse.problems import convex_clustering_problem
    >>> class Levels(LocalModel):
    ...     def spec(self, rows, graph):
    ...         return convex_clustering_problem(rows, graph, 1.0)
    ...
    ...     def fit(self, rows, weights, previous):
    ...         return weights @ rows / weights.sum(axis=1, keepdims=True)
    ...
    ...     def log_likelihood(self, rows, levels):
    ...         return -((rows.T - levels) ** 2) / 2
    ...
    ...     def n_parameters(self, levels):
    ...         return levels.size
    >>> fit_mixture(Levels(), [[0], [1], [0], [9], [8], [9]], chain_graph(6)).count
    2
    """
    samples = finite_array(rows, "rows")
    check_lam(lam, allow_zero=True)
    if n_components is not None:
        most = max(len(samples) // max(model.min_size, 1), 1)
        check_scalar(n_components, "n_components", Integral, min_val=1, max_val=most)
    problem = model.spec(samples, as_graph(graph, len(samples)))
    groupings = fusion_path(problem, lam, solver=solver)[1]
    most = max(n_components or 0, START_GROUPS)
    starts = [memberships_of(labels, model.min_size, most) for labels in groupings]
    proposals = Proposals(model, samples, groups_of(groupings, model.min_size))
    em = EM(model, samples, prior or Shares())
    search = MixtureSearch(em, proposals, n_components=n_components, n_jobs=n_jobs)
    return search.run([np.ones((1, len(samples))), *filter(len, starts)])
