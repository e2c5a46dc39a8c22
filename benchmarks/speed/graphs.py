"""Sums of norms over graphs."""

from dataclasses import replace
from functools import partial

import cvxpy as cp
import numpy as np
from peers.cut_pursuit import cut_pursuit
from sklearn.datasets import make_moons
from sklearn.preprocessing import scale

import proxfuse as pf
from proxfuse import problems
from proxfuse.problems import datasets

from .case import Case, clarabel


def fused_model(shape, fit, graph, lam, a=None):
    x, (first, second) = cp.Variable(shape), graph.edges.T
    fusion = (lam * graph.weights) @ cp.norm(x[first] - x[second], 2, axis=1)
    return x, cp.Problem(
        cp.Minimize(fit(x) + fusion), [] if a is None else [x[:, : len(a)] @ a == 1]
    )


def row_fit(regressors, y=0.0):
    return lambda x: cp.sum_squares(cp.sum(cp.multiply(regressors, x), axis=1) - y)


def pwa(data, lam):
    X = scale(data.X)
    graph, regressors = pf.knn_graph(X, 8), np.column_stack([X, np.ones(len(X))])
    return Case(
        partial(problems.pwa_problem, X, data.y, graph, lam),
        partial(fused_model, regressors.shape, row_fit(regressors, data.y), graph, lam),
    )


def three_modes(seed, lam):
    return pwa(datasets.make_three_modes(10_000, random_state=seed), lam)


def random_pwa(seed):
    return pwa(datasets.make_random_pwa(4000, 6, random_state=seed), 0.3)


def example_4(seed):
    X, a = datasets.make_affine_lines(random_state=seed).X, np.array([0.6, 0.8])
    graph, regressors = pf.kernel_graph(X, pf.AngleDistanceKernel()), np.c_[X, -np.ones(len(X))]
    return Case(
        partial(problems.affine_subspace_problem, X, graph, 6e-4, a),
        partial(fused_model, regressors.shape, row_fit(regressors), graph, 6e-4, a),
    )


def ten_lines(seed):
    X = datasets.make_random_lines(10, 20, 100, random_state=seed).X
    graph, a = pf.knn_graph(X, 10, metric="angle"), np.full(20, 20**-0.5)
    return Case(
        partial(problems.subspace_problem, X, graph, 0.1, a),
        partial(fused_model, X.shape, row_fit(X), graph, 0.1, a),
    )


def moons(seed, lam):
    X = make_moons(10_000, noise=0.1, random_state=seed)[0]
    graph = pf.knn_graph(X, 10, pf.GaussianKernel())
    return Case(
        partial(problems.convex_clustering_problem, X, graph, lam),
        partial(fused_model, X.shape, lambda x: 0.5 * cp.sum_squares(x - X), graph, lam),
        {
            "cut pursuit": partial(cut_pursuit, X, graph.edges, lam * graph.weights, 2),
            "on one thread": partial(cut_pursuit, X, graph.edges, lam * graph.weights, 1),
        },
        tol=1e-4,
    )


def moons_path(seed):
    """The values are lam = 0.2, 0.4, ..., 10. Clarabel solves only lam = 5."""
    case, shares = moons(seed, 5.0), np.arange(1, 51) / 25

    def run():
        return pf.solve_path(case.declare(), shares, tol=case.tol)[24].x

    return replace(case, run=run, peers={"one solve by Clarabel": clarabel})


def logistic_network_lasso(seed, n=5000, lam=0.2):
    """A classifier of three features at each of 5,000 places, one rule to a quadrant."""
    rng = np.random.default_rng(seed)
    places, features = rng.uniform(-1, 1, (n, 2)), rng.normal(size=(n, 3))
    rules = rng.normal(size=(4, 3))[(places > 0) @ [1, 2]]
    labels = np.sign((features * rules).sum(axis=1) + rng.logistic(size=n))
    graph = pf.knn_graph(places, 8)

    def declare():
        fusion = pf.Term(pf.GroupL2(lam * graph.weights), pf.Differences(graph))
        return pf.Problem((n, 3), pf.Logistic(pf.Rowwise(features), labels), [fusion])

    def fit(x):
        return cp.sum(cp.logistic(-cp.sum(cp.multiply(labels[:, None] * features, x), axis=1)))

    return Case(declare, partial(fused_model, (n, 3), fit, graph, lam))


CASES = {
    "three-modes-1": ("Three modes, N = 10,000, lam = 1", partial(three_modes, lam=1.0)),
    "three-modes-0.05": ("Three modes, lam = 0.05", partial(three_modes, lam=0.05)),
    "random-pwa": ("Random PWA, N = 4,000, d = 6", random_pwa),
    "example-4": ("Example 4, complete graph", example_4),
    "ten-lines": ("Ten lines in R²⁰, N = 1,000", ten_lines),
    "logistic-network": ("Logistic network lasso, N = 5,000", logistic_network_lasso),
    "moons-1": ("Moons, N = 10,000, lam = 1", partial(moons, lam=1.0)),
    "moons-10": ("Moons, lam = 10", partial(moons, lam=10.0)),
    "moons-path": ("Moons, a path of 50 values", moons_path),
}
