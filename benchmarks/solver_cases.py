"""The problems that the solver is timed on. Each is data, which every solver declares anew."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cvxpy as cp
import numpy as np
import pylops
import pyproximal
import scipy.sparse as sp
from sklearn.datasets import make_moons
from sklearn.preprocessing import scale

import proxfuse as pf
from proxfuse import problems
from proxfuse.problems import datasets


@dataclass
class Case:
    declare: Callable[[], pf.Problem]
    model: Callable[[], tuple[cp.Variable, cp.Problem]]
    tol: float = 1e-5
    lams: np.ndarray | None = None
    """A path, if the case is one. The peers solve its middle value once."""
    points: tuple[np.ndarray, pf.Graph] | None = None
    """For cut pursuit: the samples, and the graph with lam in its weights."""
    native: Callable[[], tuple] | None = None
    """For pyproximal: its own loss, prox and operator, where it has them."""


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


def linear_subspaces(X, graph, lam, a):
    return Case(
        partial(problems.subspace_problem, X, graph, lam, a),
        partial(fused_model, X.shape, row_fit(X), graph, lam, a),
    )


def example_2(seed):
    X = datasets.make_crossing_lines(random_state=seed).X
    return linear_subspaces(X, pf.kernel_graph(X, pf.AngleKernel()), 2e-5, np.array([1.0, 0.0]))


def example_4(seed):
    X, a = datasets.make_affine_lines(random_state=seed).X, np.array([0.6, 0.8])
    graph, regressors = pf.kernel_graph(X, pf.AngleDistanceKernel()), np.c_[X, -np.ones(len(X))]
    return Case(
        partial(problems.affine_subspace_problem, X, graph, 6e-4, a),
        partial(fused_model, regressors.shape, row_fit(regressors), graph, 6e-4, a),
    )


def ten_lines(seed):
    X = datasets.make_random_lines(10, 20, 100, random_state=seed).X
    return linear_subspaces(X, pf.knn_graph(X, 10, metric="angle"), 0.1, np.full(20, 20**-0.5))


def moons(seed, lam, lams=None):
    X = make_moons(10_000, noise=0.1, random_state=seed)[0]
    graph = pf.knn_graph(X, 10, pf.GaussianKernel())
    return Case(
        partial(problems.convex_clustering_problem, X, graph, lam if lams is None else 1.0),
        partial(fused_model, X.shape, lambda x: 0.5 * cp.sum_squares(x - X), graph, lam),
        tol=1e-4,
        lams=lams,
        points=(X, graph.with_weights(lam * graph.weights)),
    )


def lasso(seed):
    """500 samples of 2,000 correlated features, 40 of them active; lam is 5% of its maximum."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(500, 2001))
    A = scale(noise[:, 1:] + 0.6 * noise[:, :-1])
    y = A[:, rng.choice(2000, 40, replace=False)] @ rng.normal(size=40) + rng.normal(size=500)
    lam, x = 0.05 * np.abs(2 * A.T @ y).max(), cp.Variable(2000)
    return Case(
        lambda: pf.Problem(2000, pf.LeastSquares(A, y), [pf.Term(pyproximal.L1(lam))]),
        lambda: (x, cp.Problem(cp.Minimize(cp.sum_squares(A @ x - y) + lam * cp.norm1(x)))),
        native=lambda: (
            # Given an explicit matrix, L2 would form AᵀA, which FISTA does not need.
            pyproximal.L2(
                pylops.LinearOperator(pylops.MatrixMult(A), explicit=False), y, sigma=2.0
            ),
            pyproximal.L1(lam),
            None,
        ),
    )


def total_variation(seed, side=256, lam=0.2):
    """Discs on a 256 × 256 image, with noise of a tenth of their contrast."""
    rng, (rows, columns) = np.random.default_rng(seed), np.mgrid[:side, :side] / side
    discs = (np.hypot(rows - r, columns - c) < size / 4 for r, c, size in rng.random((12, 3)))
    image = sum(discs) + 0.1 * rng.normal(size=(side, side))

    def variation():
        return pyproximal.L21(2, lam), pylops.Gradient(image.shape, kind="forward")

    def declare():
        return pf.Problem(image.shape, pf.LeastSquares(None, image), [pf.Term(*variation())])

    def model():
        x, same = cp.Variable(image.size), sp.eye(side)
        step = sp.eye(side, k=1) - sp.diags(1.0 * (np.arange(side) < side - 1))
        slopes = cp.vstack([sp.kron(step, same) @ x, sp.kron(same, step) @ x])
        objective = cp.sum_squares(x - image.ravel()) + lam * cp.sum(cp.norm(slopes, 2, axis=0))
        return x, cp.Problem(cp.Minimize(objective))

    return Case(
        declare, model, native=lambda: (pyproximal.L2(b=image.ravel(), sigma=2.0), *variation())
    )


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
    "three-modes-0.05": lambda seed: pwa(
        datasets.make_three_modes(10_000, random_state=seed), 0.05
    ),
    "three-modes-1": lambda seed: pwa(datasets.make_three_modes(10_000, random_state=seed), 1.0),
    "random-pwa-4": lambda seed: pwa(datasets.make_random_pwa(2000, 4, random_state=seed), 0.3),
    "random-pwa-6": lambda seed: pwa(datasets.make_random_pwa(4000, 6, random_state=seed), 0.3),
    "example-2": example_2,
    "example-4": example_4,
    "ten-lines": ten_lines,
    "moons-1": partial(moons, lam=1.0),
    "moons-10": partial(moons, lam=10.0),
    "moons-path": partial(moons, lam=5.0, lams=0.2 * np.arange(1, 51)),
    "lasso": lasso,
    "total-variation": total_variation,
    "logistic-network-lasso": logistic_network_lasso,
}
