"""Problems declared twice: for proxfuse, and independently for cvxpy with Clarabel."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property, partial

import cvxpy as cp
import numpy as np
import pylops
import pyproximal
import scipy.sparse as sp

import proxfuse as pf
from proxfuse import problems

ENGINES = [pf.ADMM(), pf.ProximalGradient(), pf.PrimalDual()]


@dataclass
class Case:
    problem: pf.Problem
    x: cp.Variable
    objective: cp.Expression
    constraints: list = field(default_factory=list)

    @cached_property
    def optimum(self):
        """The objective at Clarabel's point, so never below the true optimum by much."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.x.value = np.zeros(self.x.shape)
            size = abs(self.objective.value)
            size = size if 0 < size < 1 else 1  # Clarabel's tolerances are absolute below one.
            cp.Problem(cp.Minimize(self.objective / size), self.constraints).solve(
                cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-10
            )
        return self.objective.value

    def value(self, x):
        self.x.value = np.reshape(x, self.x.shape)
        return self.objective.value

    def assert_solved_by(self, result, tol=1e-5):
        optimum, zero = self.optimum, 1e-17 * abs(self.value(np.ones(self.x.shape)))
        value = self.value(result.x)
        assert result.converged
        assert value <= optimum + tol * abs(optimum) + zero
        assert abs(result.objective - value) <= 1e-7 * abs(value) + zero
        for constraint in self.constraints:
            assert np.max(constraint.violation()) <= tol * max(np.abs(result.x).max(), 1e-6)


def sum_of_norms(x, graph, lam, p=2):
    first, second = graph.edges.T
    return (lam * graph.weights) @ cp.norm(x[first] - x[second], p, axis=1)


def row_products(regressors, x):
    return cp.sum(cp.multiply(regressors, x), axis=1)


def neighbour_graph(X, rng, flaw):
    graph = pf.knn_graph(X, 5)
    weights, (first, second) = rng.uniform(0.5, 1.5, graph.n_edges), graph.edges.T
    side = X[:, 0] > np.median(X[:, 0])
    keep = {
        "disconnected": side[first] == side[second],
        "isolated": (first > 2) & (second > 2),
    }.get(flaw, np.full(graph.n_edges, True))
    if flaw == "zero weights":
        weights[(rng.random(graph.n_edges) < 0.3) | (first == 0)] = 0
    return pf.Graph(len(X), graph.edges[keep], weights[keep])


def samples(rng, n, d, flaw):
    X = rng.uniform(-1, 1, (n, d))
    if flaw == "duplicates":
        X[n // 2 :] = X[: n - n // 2]
    return X


def on_two_planes(rng, n, d, flaw):
    X = samples(rng, n, d, flaw)
    X[:, -1] = np.sign(X[:, 0]) * X[:, :-1].sum(axis=1) + 0.1 * X[:, -1]
    return X


def hyperplane(rng, n, scale, lam, flaw):
    X, a, b = scale * on_two_planes(rng, n, 3, flaw), rng.normal(size=3), cp.Variable(3)
    return Case(problems.hyperplane_problem(X, a), b, cp.sum_squares(X @ b), [a @ b == 1])


def subspace(rng, n, scale, lam, flaw, d=3):
    X, a, b = scale * on_two_planes(rng, n, d, flaw), rng.normal(size=d), cp.Variable((n, d))
    graph, lam = neighbour_graph(X, rng, flaw), 0.1 * lam * scale**2
    objective = cp.sum_squares(row_products(X, b)) + sum_of_norms(b, graph, lam)
    return Case(problems.subspace_problem(X, graph, lam, a), b, objective, [b @ a == 1])


def affine_subspace(rng, n, scale, lam, flaw):
    X, a, b = scale * on_two_planes(rng, n, 2, flaw), rng.normal(size=2), cp.Variable((n, 3))
    graph, lam = neighbour_graph(X, rng, flaw), 0.1 * lam * scale
    objective = cp.sum_squares(row_products(X, b[:, :2]) - b[:, 2]) + sum_of_norms(b, graph, lam)
    problem = problems.affine_subspace_problem(X, graph, lam, a)
    return Case(problem, b, objective, [b[:, :2] @ a == 1])


def pwa(rng, n, scale, lam, flaw, p=2):
    X, theta = scale * samples(rng, n, 2, flaw), cp.Variable((n, 3))
    y = np.abs(X[:, 0]) - X[:, 1] + scale * (0.5 + 0.1 * rng.normal(size=n))
    graph, lam = neighbour_graph(X, rng, flaw), 0.1 * lam * scale
    fit = cp.sum_squares(y - row_products(X, theta[:, :2]) - theta[:, 2])
    objective = fit + sum_of_norms(theta, graph, lam, p)
    return Case(problems.pwa_problem(X, y, graph, lam, p), theta, objective)


def pwa_two_outputs(rng, n, scale, lam, flaw):
    X, theta = samples(rng, n, 1, flaw), cp.Variable((n, 4))
    y = scale * (np.column_stack([np.abs(X), X > 0]) + 0.1 * rng.normal(size=(n, 2)))
    graph, lam = neighbour_graph(X, rng, flaw), 0.1 * lam * scale
    fit = cp.sum_squares(y - cp.multiply(np.tile(X, 2), theta[:, :2]) - theta[:, 2:])
    return Case(
        problems.pwa_problem(X, y, graph, lam), theta, fit + sum_of_norms(theta, graph, lam)
    )


def convex_clustering(rng, n, scale, lam, flaw):
    X, theta = scale * samples(rng, n, 2, flaw), cp.Variable((n, 2))
    graph, lam = neighbour_graph(X, rng, flaw), 0.3 * lam * scale
    objective = 0.5 * cp.sum_squares(theta - X) + sum_of_norms(theta, graph, lam)
    return Case(problems.convex_clustering_problem(X, graph, lam), theta, objective)


def regression(rng, n, d, scale, flaw):
    A = samples(rng, n, d, flaw)
    truth = np.repeat(rng.normal(size=d // 5) * (np.arange(d // 5) % 2), 5)
    return scale * A, scale * (A @ truth + 0.1 * rng.normal(size=n))


def lasso(rng, n, scale, lam, flaw, d=20):
    (A, y), lam, x = regression(rng, n, d, scale, flaw), lam * scale**2, cp.Variable(d)
    problem = pf.Problem(d, pf.LeastSquares(A, y), [pf.Term(pyproximal.L1(lam))])
    return Case(problem, x, cp.sum_squares(A @ x - y) + lam * cp.norm1(x))


def fused_lasso(rng, n, scale, lam, flaw, d=30):
    (A, y), lam, x = regression(rng, n, d, scale, flaw), lam * scale**2, cp.Variable(d)
    steps = pf.Term(pyproximal.L1(lam), pylops.FirstDerivative(d, kind="forward"))
    problem = pf.Problem(d, pf.LeastSquares(A, y), [pf.Term(pf.L1(lam / 2)), steps])
    objective = cp.sum_squares(A @ x - y) + lam / 2 * cp.norm1(x) + lam * cp.norm1(cp.diff(x))
    return Case(problem, x, objective)


def huber_lasso(rng, n, scale, lam, flaw, d=10):
    (A, y), lam, x = regression(rng, n, d, scale, flaw), lam * scale**2, cp.Variable(d)
    y[:3] += 20 * scale
    problem = pf.Problem(d, pf.Huber(A, y, delta=0.2 * scale), [pf.Term(pf.L1(lam))])
    fit = scale**2 * cp.sum(cp.huber((A @ x - y) / scale, 0.2))
    return Case(problem, x, fit + lam * cp.norm1(x))


def total_variation(rng, n, scale, lam, flaw):
    side, lam = int(1.5 * n**0.5), 0.5 * lam * scale
    image = scale * (np.tri(side) + 0.3 * rng.normal(size=(side, side)))
    gradient = pylops.Gradient(image.shape, kind="forward")
    variation = pf.Term(pyproximal.L21(2, lam), gradient)
    problem = pf.Problem(image.shape, pf.LeastSquares(None, image), [variation])
    x, step = (
        cp.Variable(image.size),
        sp.eye(side, k=1) - sp.diags(np.arange(side) < side - 1, dtype=float),
    )
    slopes = cp.vstack([sp.kron(step, sp.eye(side)) @ x, sp.kron(sp.eye(side), step) @ x])
    objective = cp.sum_squares(x - image.ravel()) + lam * cp.sum(cp.norm(slopes, 2, axis=0))
    return Case(problem, x, objective)


def logistic_network_lasso(rng, n, scale, lam, flaw):
    X, theta = samples(rng, n, 2, flaw), cp.Variable((n, 2))
    features = scale * rng.normal(size=(n, 2))
    labels = np.sign(np.sign(X[:, 0]) * features[:, 0] + scale * rng.normal(size=n))
    graph, lam = neighbour_graph(X, rng, flaw), 0.2 * lam * scale
    # Without a little shrinkage, a node on its own would have no minimiser.
    terms = [
        pf.Term(pf.GroupL2(lam * graph.weights), pf.Differences(graph)),
        pf.Term(pf.GroupL2(0.01 * scale)),
    ]
    problem = pf.Problem((n, 2), pf.Logistic(pf.Rowwise(features), labels), terms)
    fit = cp.sum(cp.logistic(-cp.multiply(labels, row_products(features, theta))))
    shrinkage = 0.01 * scale * cp.sum(cp.norm(theta, 2, axis=1))
    return Case(problem, theta, fit + sum_of_norms(theta, graph, lam) + shrinkage)


GRAPH_FAMILIES = {
    "subspace": subspace,
    "subspace in R⁸": partial(subspace, d=8),
    "affine subspace": affine_subspace,
    "pwa p=1": partial(pwa, p=1),
    "pwa p=2": pwa,
    "pwa p=inf": partial(pwa, p=np.inf),
    "pwa, two outputs": pwa_two_outputs,
    "convex clustering": convex_clustering,
    "logistic network lasso": logistic_network_lasso,
}
FAMILIES = GRAPH_FAMILIES | {
    "hyperplane": hyperplane,
    "lasso": lasso,
    "wide lasso": partial(lasso, d=100),
    "fused lasso": fused_lasso,
    "huber lasso": huber_lasso,
    "total variation": total_variation,
}
VARIANTS = {
    "plain": {},
    "scaled by 1e-4": {"scale": 1e-4},
    "scaled by 1e4": {"scale": 1e4},
    "lam=0": {"lam": 0.0},
    "duplicates": {"flaw": "duplicates"},
    "disconnected": {"flaw": "disconnected"},
    "isolated": {"flaw": "isolated"},
    "zero weights": {"flaw": "zero weights"},
}


def make_case(family, seed=0, n=40, scale=1.0, lam=1.0, flaw=None):
    return FAMILIES[family](np.random.default_rng(seed), n, scale, lam, flaw)


def grid():
    graph_flaws = {"disconnected", "isolated", "zero weights"}
    return [
        (family, variant)
        for family in FAMILIES
        for variant in VARIANTS
        if family in GRAPH_FAMILIES or variant not in graph_flaws
    ]
