"""Regression whose coefficients vary over space or over a graph: the network lasso."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from proxfuse import Array, Engine, GraphLike, Indices, Term, as_graph

from ...checks import check_lam
from ...parallel import accepts_dask
from ...pipeline.labels import largest_first
from ...pipeline.scaling import Scaling
from ...specs.sum_of_norms import with_constant
from ..columns import column_positions, with_nan
from .losses import INVERSE_LINKS, family
from .network_lasso import NetworkLasso
from .places import Places
from .validation import ROUGH_TOL, Choice, ValidationPath, choose

# Slopes either vary as freely as the intercept, or much less, as they do for house prices.
_SLOPE_WEIGHTS = (1.0, 4.0)
# The x-step's blocks have (features + 1)² entries for each node and for each edge.
MAX_FEATURES = 100


class FusedRegression(RegressorMixin, BaseEstimator):
    """The network lasso: a linear law at each place, fused with the laws of its neighbours.

    With θₖ = [slope_weight·slopes, intercept] at node k, on standardised features, it minimises

        Σᵢ loss(prediction of node[i]'s law, yᵢ) + lam·Σ wₖₗ‖θₖ − θₗ‖₂ + terms(coef_)

    (Hallac, Leskovec and Boyd, 2015). Regions of nodes come to share one law exactly.

    Parameters
    ----------
    fuse_on : int, str, or sequence of them
        The columns of X that place a sample: its coordinates, or with ``graph`` the number of its
        node. The other columns are the features.
    lam : float or sequence of float, optional
        By default it is chosen by cross-validation. Further values are for rounds of reweighting.
    loss : {"squared", "huber", "quantile", "logistic", "poisson"}, default "squared"
        With "logistic", y holds 0 and 1, and `predict` gives the probability of 1.
    graph : Graph, networkx.Graph or sparse matrix, optional
        By default each distinct place is a node, and is joined to its nearest neighbours.
    quantile : float, default 0.5
        What ``loss="quantile"`` fits.
    terms : sequence of Term
        Further penalties or constraints on the matrix ``coef_``. λ does not scale them.
    n_neighbors : int, default 8
        The neighbours of each place in the graph.
    slope_weight : float, optional
        How much more a difference of slopes costs than one of intercepts. By default
        cross-validation chooses 1 or 4; with ``lam`` given it is 1.
    reweight : int, optional
        Rounds of weakening the edges across jumps, which gives fewer and sharper groups. By
        default cross-validation chooses up to two; with one ``lam`` given there are none.
    refit : bool, default False
        Refit the groups without the penalty between them, which shrinks their differences.
    solver : Engine, optional
    tol : float, default 1e-4
        Of the final solve, as in `solve`.
    random_state : int, RandomState or None, default 0
        Draws the folds.
    n_jobs : int, optional
        Folds solved at once, through joblib.

    Attributes
    ----------
    coef_ : ndarray of shape (n_nodes, n_features)
    intercept_ : ndarray of shape (n_nodes,)
        Nodes are the graph's, or the distinct places in the order that they first occur.
    labels_ : ndarray of shape (n_nodes,)
        The fused group of each node, numbered from the largest.
    n_groups_ : int
    nodes_ : ndarray of shape (n_samples,)
        The node of each training sample.
    places_ : Places or None
        Its ``points`` are the nodes' coordinates. None with a ``graph``.
    lam_, slope_weight_ : float
    lams_ : ndarray
        ``lam_``, and then the λ of each round of reweighting.
    n_averaged_ : int
        The law at a new place is the inverse-distance mean of so many nearest nodes' laws.
    path_ : ValidationPath or None
        The ``lams`` tried before reweighting, with their ``n_groups`` and held-out ``losses``.
    fuse_on_ : ndarray
        The positions of the columns that place a sample.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = np.column_stack([np.repeat(range(10), 8), rng.normal(size=80)])
    >>> y = np.where(X[:, 0] < 5, 2.0, -1.0) * X[:, 1] + rng.normal(0, 0.01, 80)
    >>> model = FusedRegression(fuse_on=0, lam=0.5, n_neighbors=2).fit(X, y)
    >>> model.predict([[1.5, 1.0], [7.5, 1.0]]).round(1)
    array([ 2., -1.])
    """

    path_: ValidationPath | None
    places_: Places | None

    def __init__(
        self,
        fuse_on: int | str | Sequence[int | str],
        lam: float | Sequence[float] | None = None,
        loss: Literal["squared", "huber", "quantile", "logistic", "poisson"] = "squared",
        graph: GraphLike | None = None,
        *,
        quantile: float = 0.5,
        terms: Sequence[Term] = (),
        n_neighbors: int = 8,
        slope_weight: float | None = None,
        reweight: int | None = None,
        refit: bool = False,
        solver: Engine | None = None,
        tol: float = 1e-4,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.fuse_on = fuse_on
        self.lam = lam
        self.loss = loss
        self.graph = graph
        self.quantile = quantile
        self.terms = terms
        self.n_neighbors = n_neighbors
        self.slope_weight = slope_weight
        self.reweight = reweight
        self.refit = refit
        self.solver = solver
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit a law to each node."""
        self._check_parameters()
        table, outputs = validate_data(
            self, with_nan(X), with_nan(y), dtype=np.float64, y_numeric=True, ensure_min_samples=2
        )
        self.fuse_on_ = column_positions(self, "fuse_on")
        where, features = self._columns(table)
        if features.shape[1] > MAX_FEATURES:
            raise ValueError(
                f"X has {features.shape[1]} features, above the limit of {MAX_FEATURES}, as every "
                "node has a coefficient for each. Select fewer features."
            )
        if self.graph is None:
            self.places_, self.nodes_ = Places.of(where)
            graph = self.places_.graph(self.n_neighbors)
        else:
            graph = as_graph(self.graph)
            self.places_, self.nodes_ = None, _node_numbers(where, graph.n_nodes)
        scaling = Scaling.fit(features)
        features = scaling.apply(features)
        loss = family(self.loss, with_constant(features, 1), outputs.astype(float), self.quantile)
        parts = loss.targets, self.nodes_, graph, loss.loss, self.terms, self.solver
        lasso = NetworkLasso(features, scaling.scale, *parts)

        choice = self._choice(lasso, loss.gradient)
        lasso = replace(lasso, slope_weight=choice.slope_weight)
        weights, found = choice.lams[0] * graph.weights, None
        for lam in choice.lams[1:]:
            found = lasso.solve(weights, ROUGH_TOL, found)
            weights = lam * lasso.reweighted(found)
        found = lasso.solve(weights, self.tol, found)
        if self.refit:
            found = lasso.refitted(weights, found, self.tol)

        # Where no node of a component has a sample, any law would do. It gets the samples' mean.
        laws, components = found.laws.copy(), graph.components(graph.weights > 0)
        laws[~np.isin(components, components[self.nodes_])] = laws[self.nodes_].mean(axis=0)
        self.coef_ = laws[:, :-1] / (choice.slope_weight * scaling.scale)
        self.intercept_ = laws[:, -1] + loss.centre - self.coef_ @ scaling.centre
        self.labels_, self.n_groups_ = largest_first(found.groups), int(found.groups.max()) + 1
        self.lam_, self.lams_ = choice.lams[0], np.array(choice.lams)
        self.slope_weight_, _, self.n_averaged_, self.path_ = choice
        return self

    @accepts_dask
    def predict(self, X: ArrayLike) -> Array:
        """Return the mean of y, or its quantile, at the rows of ``X``; their places may be new."""
        check_is_fitted(self, "coef_")
        table = validate_data(self, with_nan(X), dtype=np.float64, reset=False)
        where, features = self._columns(table)
        laws = np.column_stack([self.coef_, self.intercept_])
        regressors = with_constant(features, 1)
        if self.places_ is None:
            outputs = np.einsum("np,np->n", laws[_node_numbers(where, len(laws))], regressors)
        else:
            outputs = self.places_.interpolated(laws, where, regressors, [self.n_averaged_])[0]
        return INVERSE_LINKS[self.loss](outputs)

    def _columns(self, X: Array) -> tuple[Array, Array]:
        return X[:, self.fuse_on_], np.delete(X, self.fuse_on_, axis=1)

    def _choice(self, lasso: NetworkLasso, gradient: float) -> Choice:
        weights = _SLOPE_WEIGHTS if self.slope_weight is None else (float(self.slope_weight),)
        if self.lam is not None:
            lams = np.ravel(self.lam).astype(float).tolist()
            lams += lams[-1:] * (1 + (self.reweight or 0) - len(lams))
            return Choice(weights[0], lams, self.n_neighbors, None)
        # The search starts where a node's edges can just balance the noise in its gradient.
        graph = lasso.graph
        lam = gradient * np.sqrt(len(lasso.nodes) * graph.n_nodes) / (2 * graph.weights.sum() or 1)
        weights = weights if len(lasso.scale) else weights[:1]
        settings = self.reweight, self.refit, check_random_state(self.random_state), self.n_jobs
        return choose(lasso, self.places_, float(lam), weights, *settings)

    def _check_parameters(self) -> None:
        for lam in np.ravel(np.array(self.lam, object)).tolist() or [self.lam]:
            check_lam(lam)
        if self.loss not in INVERSE_LINKS:
            raise ValueError(f"loss must be one of {list(INVERSE_LINKS)}, not {self.loss!r}.")
        if self.reweight is not None:
            check_scalar(self.reweight, "reweight", Integral, min_val=0)
        if self.slope_weight is not None:
            limits: dict[str, Any] = {"min_val": 0, "max_val": np.inf}
            check_scalar(
                self.slope_weight, "slope_weight", Real, **limits, include_boundaries="neither"
            )
        if not (np.iterable(self.terms) and all(isinstance(term, Term) for term in self.terms)):
            raise TypeError(f"terms must be a list of Term, not {self.terms!r}.")


def _node_numbers(where: Array, n_nodes: int) -> Indices:
    if where.shape[1] != 1:
        raise ValueError(f"With a graph, fuse_on names one column of nodes, not {where.shape[1]}.")
    nodes = where[:, 0]
    if len(strangers := nodes[(nodes != nodes.round()) | (nodes < 0) | (nodes >= n_nodes)]):
        raise ValueError(
            f"The column fuse_on holds {strangers[0]:g}, but the graph's nodes are the whole "
            f"numbers from 0 to {n_nodes - 1}."
        )
    return nodes.astype(np.intp)
