"""How SurfaceClustering configures the pipeline: from fused arcs to whole surfaces."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from proxfuse import Array, Engine, Graph, Indices, knn_graph

from ..models.polynomials import Lifted
from ..models.surface import SurfaceModel
from ..pipeline.criterion import EVEN_FILL
from ..pipeline.em import EM, Fit
from ..pipeline.fusion import fusion_path
from ..pipeline.labels import memberships_of
from ..pipeline.neighbourhoods import neighbourhoods
from ..pipeline.proposals import Proposals, groups_of
from ..pipeline.search import MixtureSearch
from .frame import spread_sample

_FIRST_SAMPLES = 600
_SAMPLES_PER_COEFFICIENT = 3  # In a neighbourhood, which measures the noise.
_NEIGHBOURS = 6
_MAX_ARCS, _BEST_PAIRS = 40, 24
_LEEWAY = 2.0  # A pair is judged at this multiple of the noise, as it is yet to be refined.
_LEAST_LOG = -30.0  # Far below any outlier's density, and far above where float32 underflows.
_TOL = 1e-3  # Of EM, in log-likelihood per sample.


class ArcPairs(Proposals):
    """One arc says little of the rest of its surface, but two determine it, so pairs propose.

    A wrong mixture still follows the true surfaces for long stretches, so the connected pieces of
    its clusters are arcs too.
    """

    model: SurfaceModel

    def __init__(
        self,
        model: SurfaceModel,
        rows: Array,
        arcs: Sequence[Indices],
        graph: Graph,
        variance: float,
    ) -> None:
        super().__init__(model, rows, arcs)
        self.graph, self.lifted, self.variance = graph, Lifted(rows), variance
        members = self.members[spread_sample(np.arange(len(arcs)), _MAX_ARCS)].toarray()
        self.moments = self.lifted.moments(members)
        self.logs = self._of_pairs(self.moments, len(members), variance)

    def grown(self, fit: Fit) -> Array:
        """Return the log-densities of the pairs that explain most of what ``fit`` does not."""
        pieces = self.graph.components(np.equal(*fit.labels[self.graph.edges.T]))
        members = memberships_of(pieces, self.model.min_size, _MAX_ARCS)
        moments = np.concatenate([self.lifted.moments(members), self.moments])
        variance = min(self.variance, fit.parameters.noise.min())
        logs = np.vstack([self.logs, self._of_pairs(moments, len(members), variance)])
        return _best(logs, fit.log_likelihoods + np.log(fit.count + 1))

    def _of_pairs(self, moments: Array, count: int, variance: float) -> Array:
        """Return the log-densities of the pairs that have one of the first ``count`` arcs."""
        first, second = np.triu_indices(count, m=len(moments))
        pairs = self.model.estimate(moments[first] + moments[second])
        pairs = replace(pairs, noise=np.full(len(first), _LEEWAY**2 * variance))
        return pairs.log_densities(self.lifted)[:-1].clip(_LEAST_LOG).astype(np.float32)


def _best(logs: Array, rival_logs: Array) -> Array:
    """Return the rows of log-densities that add most to the rival's."""
    odds = np.exp(logs - rival_logs.clip(_LEAST_LOG).astype(np.float32))
    return np.asarray(logs[np.argsort(-np.log1p(odds).sum(axis=1))[:_BEST_PAIRS]], float)


def find_surfaces(
    model: SurfaceModel, Z: Array, rows: Array, count: int | None, solver: Engine | None
) -> Fit:
    """Search on a sample of the points ``Z``, whose lifted ``rows`` are given, and then on all."""
    size, rng = _SAMPLES_PER_COEFFICIENT * model.min_size, np.random.RandomState(0)
    first = spread_sample(np.arange(len(Z)), max(_FIRST_SAMPLES, size * (count or 1)))
    em, graph = EM(model, rows[first], tol=_TOL), knn_graph(Z[first], _NEIGHBOURS)
    groupings = fusion_path(model.spec(em.rows, graph), n_lams=5, tol=1e-2, solver=solver)[1]
    arcs = groups_of([*groupings, 0 * first], model.min_size)
    # Fused groups would show too little noise, as they form along thin strips of it.
    patches = Proposals(model, em.rows, neighbourhoods(Z[first], size, 0 * first, rng))
    smallest = patches.members[patches.sizes == patches.sizes[0]].toarray()
    pairs = ArcPairs(model, em.rows, arcs, graph, np.median(model.propose(em.rows, smallest).noise))
    start = _best(pairs.logs, np.zeros(len(first)))[:1] > 0  # The outliers' log-density is zero.
    fit = MixtureSearch(em, pairs, EVEN_FILL, n_components=count).run([1.0 * start])
    if len(first) < len(Z):
        em = replace(em, rows=rows)
        fit = em.expect(fit.parameters, fit.mixing)
        near = Proposals(model, rows, neighbourhoods(Z, size, fit.labels, rng))
        fit = MixtureSearch(em, near, EVEN_FILL, 0, n_components=count).run([fit.memberships])
    while fit.count < (count or 0):  # A count that is given is kept to, needed or not.
        halves = fit.memberships[fit.mixing[:-1].argmax()] * (np.arange(len(Z)) % 2 == [[0], [1]])
        fit = em.step(np.vstack([np.delete(fit.memberships, fit.mixing[:-1].argmax(), 0), halves]))
    return fit
