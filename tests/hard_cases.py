"""Problems that units, offsets and conditioning make hard, each with an independent answer.

The answer is a planted optimum, or Clarabel's on the well-scaled equivalent.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cvxpy as cp
import numpy as np
import pyproximal
from oracle import Case, neighbour_graph, row_products, sum_of_norms
from scipy.special import expit

import proxfuse as pf
from proxfuse import problems


@dataclass
class Hard:
    problem: pf.Problem
    value: Callable[[np.ndarray], float] | None = None
    optimum: float = np.nan
    rounding: float = 0.0
    """The error of evaluating the objective in float64."""
    status: str = "CONVERGED"


def equivalent(problem, plain, to_plain=lambda x: x, rounding=0.0):
    """Judge by a well-scaled twin, whose unknown is computed in extended precision."""

    def value(x):
        return plain.value(to_plain(np.asarray(x, np.longdouble)).astype(float))

    return Hard(problem, value, plain.optimum, rounding)


class UserLoss:
    """f(Ax) as a black box."""

    def __init__(self, A, value, slope):
        self.A, self.value, self.slope = A, value, slope

    def __call__(self, x):
        return np.sum(self.value(self.A @ x))

    def grad(self, x):
        return self.A.T @ self.slope(self.A @ x)


def user_squares(A, y):
    return UserLoss(A, lambda t: (t - y) ** 2, lambda t: 2 * (t - y))


def user_logistic(A, y):
    return UserLoss(A, lambda t: np.logaddexp(0, -y * t), lambda t: -y * expit(-y * t))


def user_poisson(A, y):
    return UserLoss(A, lambda t: np.exp(t) - y * t, lambda t: np.exp(t) - y)


class UserL1:
    def __init__(self, weights):
        self.weights = weights

    def __call__(self, x):
        return np.sum(self.weights * np.abs(x))

    def prox(self, x, tau):
        return np.sign(x) * np.maximum(np.abs(x) - tau * self.weights, 0)


class UserGroups:
    def __init__(self, weights):
        self.weights = weights

    def __call__(self, x):
        return self.weights @ np.linalg.norm(x.reshape(len(self.weights), -1), axis=1)

    def prox(self, x, tau):
        rows = x.reshape(len(self.weights), -1)
        lengths = np.maximum(np.linalg.norm(rows, axis=1), 1e-300)
        return (rows * np.maximum(1 - tau * self.weights / lengths, 0)[:, None]).ravel()


class SubclassL1(pf.Prox):
    def __init__(self, weights):
        super().__init__()
        self.plain = UserL1(weights)

    def __call__(self, x):
        return self.plain(x)

    def minimise(self, x, steps):
        return self.plain.prox(x, steps)


def raw_design(rng, n, d):
    """Return standard columns Z after a constant, the raw A = Z·T, and T."""
    Z = np.c_[np.ones(n), rng.normal(size=(n, d - 1)) + 0.7 * rng.normal(size=(n, 1))]
    units = np.r_[1, 10 ** rng.uniform(-3, 7, d - 1)]
    T = np.diag(units)
    T[0, 1:] = units[1:] * 10 ** rng.uniform(0, 6, d - 1) * (rng.random(d - 1) < 0.5)
    return Z, Z @ T, T


def raw_regression(rng, n, lam, kind="squares", loss=pf.LeastSquares, penalty=pf.L1, d=8):
    """Columns in any units and far from zero, a free intercept, and ℓ1 on standardised slopes."""
    (Z, A, T), u = raw_design(rng, n, d), cp.Variable(d)
    score = Z @ (rng.normal(size=d) * (rng.random(d) < 0.6)) / 2
    if kind == "squares":
        y = score + 0.3 * rng.normal(size=n)
        fit = cp.sum_squares(Z @ u - y)
    elif kind == "huber":
        y = score + 0.3 * rng.standard_t(2, size=n)
        fit = cp.sum(cp.huber(Z @ u - y, 1.0))
    elif kind == "logistic":
        y = np.r_[1, -1, np.sign(score + rng.logistic(size=n))[2:]]
        fit = cp.sum(cp.logistic(-cp.multiply(y, Z @ u)))
    else:
        y = 1.0 * rng.poisson(np.exp(score.clip(-3, 3))) + (np.arange(n) == 0)
        fit = cp.sum(cp.exp(Z @ u)) - y @ Z @ u
    weights = lam * (np.arange(d) > 0)
    problem = pf.Problem(d, loss(A, y), [pf.Term(penalty(weights * np.diag(T)))])
    return equivalent(problem, Case(None, u, fit + weights @ cp.abs(u)), lambda x: T @ x)


def raw_bounds(rng, n, lam, loss=pf.LeastSquares, d=6):
    """Least squares on raw columns whose slopes may not be negative."""
    (Z, A, T), u = raw_design(rng, n, d), cp.Variable(d)
    y, lower = Z @ rng.normal(size=d) + rng.normal(size=n), np.r_[-np.inf, np.zeros(d - 1)]
    problem = pf.Problem(d, loss(A, y), [pf.Term(pyproximal.Box(lower, np.inf))])
    plain = Case(None, u, cp.sum_squares(Z @ u - y), [u[1:] >= 0])
    return equivalent(problem, plain, lambda x: T @ x)


def years_and_their_squares(rng, n, lam):
    """A quadratic in the calendar year beside a sparse set of other effects."""
    years, others = rng.integers(1990, 2025, n) * 1.0, rng.normal(size=(n, 5))
    t, u = (years - 2000) / 10, cp.Variable(8)
    y = 1 + t - 0.5 * t**2 + others[:, 0] + 0.2 * rng.normal(size=n)
    T, weights = np.eye(8), lam * (np.arange(8) > 2)
    T[:3, :3] = [[1, 2000, 4e6], [0, 10, 4e4], [0, 0, 100]]
    A = np.c_[np.ones(n), years, years**2, others]
    fit = cp.sum_squares(np.c_[np.ones(n), t, t**2, others] @ u - y)
    problem = pf.Problem(8, pf.LeastSquares(A, y), [pf.Term(pf.L1(weights))])
    return equivalent(problem, Case(None, u, fit + weights @ cp.abs(u)), lambda x: T @ x)


def ill_conditioned(rng, n, lam, penalty="l1", loss=pf.LeastSquares, d=10):
    """A design whose weak directions carry signal, and residuals that make a given x optimal."""
    condition = 10 ** rng.uniform(2, 10)
    Q, V = (np.linalg.qr(rng.normal(size=shape))[0] for shape in [(n, d + 1), (d, d)])
    values = np.geomspace(1, 1 / condition, d)
    A, best = Q[:, :d] * values @ V.T, V @ (rng.normal(size=d) / values)
    zeros = rng.random(d) < 0.3
    best[zeros] = 0
    if penalty == "l1":
        slope = np.where(zeros, rng.uniform(-0.9, 0.9, d), np.sign(best))
    else:
        best, slope = np.abs(best), -rng.uniform(0.1, 1, d) * zeros
    weight = min(lam, 3) / condition
    residuals = Q[:, d] - Q[:, :d] @ (V.T @ (weight * slope) / values) / 2
    y = A @ best - residuals
    function = pf.L1(weight) if penalty == "l1" else pyproximal.Box(0, np.inf)

    def value(x):
        fit = np.sum((A.astype(np.longdouble) @ x - y) ** 2)
        return float(fit + (penalty == "l1") * weight * np.abs(x).sum())

    rounding = 4 * np.finfo(float).eps * np.abs(residuals) @ (np.abs(A) @ np.abs(best))
    return Hard(pf.Problem(d, loss(A, y), [pf.Term(function)]), value, value(best), rounding)


def offset_pwa(rng, n, lam, penalty=pf.GroupL2, largest=7):
    """(20) with a constant added to y, which only the intercepts take up."""
    X, theta = rng.uniform(-1, 1, (n, 2)), cp.Variable((n, 3))
    offset = 10 ** rng.uniform(0, largest)
    y = np.abs(X[:, 0]) - X[:, 1] + 0.1 * rng.normal(size=n) + offset
    graph, Phi = neighbour_graph(X, rng, None), np.c_[X, np.ones(n)]
    fusion = pf.Term(penalty(0.1 * lam * graph.weights), pf.Differences(graph))
    problem = pf.Problem((n, 3), pf.LeastSquares(pf.Rowwise(Phi), y), [fusion])
    fit = cp.sum_squares(row_products(Phi, theta) - (y - offset))
    plain = Case(None, theta, fit + sum_of_norms(theta, graph, 0.1 * lam))
    return equivalent(problem, plain, lambda x: x - [0, 0, offset], 1e-15 * offset * lam * n)


def offset_clustering(rng, n, lam):
    """Convex clustering of map coordinates."""
    offset, theta = 10 ** rng.uniform(0, 7, 2), cp.Variable((n, 2))
    X = rng.uniform(-1, 1, (n, 2)) + offset
    graph = neighbour_graph(X, rng, None)
    objective = 0.5 * cp.sum_squares(theta - (X - offset)) + sum_of_norms(theta, graph, 0.3 * lam)
    problem = problems.convex_clustering_problem(X, graph, 0.3 * lam)
    return equivalent(problem, Case(None, theta, objective), lambda x: x - offset)


def raw_pwa(rng, n, lam):
    """(20) on a regressor in calendar years and another in large or small units."""
    Z, u, unit = rng.uniform(-1, 1, (n, 2)), cp.Variable((n, 3)), 10 ** rng.uniform(-2, 3)
    T = np.array([[20, 0, 0], [0, unit, 0], [2000, 0, 1]])
    y, graph = np.abs(Z[:, 0]) - Z[:, 1] + 0.1 * rng.normal(size=n), neighbour_graph(Z, rng, None)
    Phi = np.c_[Z, np.ones(n)]
    fit = cp.sum_squares(row_products(Phi, u) - y)
    objective = fit + sum_of_norms(u @ np.linalg.inv(T).T, graph, 0.1 * lam)
    problem = problems.pwa_problem((Phi @ T)[:, :2], y, graph, 0.1 * lam)
    return equivalent(problem, Case(None, u, objective), lambda x: x @ T.T)


def offset_trend(rng, n, lam, penalty=pf.L1):
    """Trend filtering of a series far from zero."""
    offset, x, D = 10 ** rng.uniform(0, 7), cp.Variable(n), np.diff(np.eye(n), 2, axis=0)
    y = np.abs(np.linspace(-3, 5, n)) + 0.3 * rng.normal(size=n) + offset
    problem = pf.Problem(n, pf.LeastSquares(None, y), [pf.Term(penalty(3 * lam), D)])
    plain = Case(None, x, cp.sum_squares(x - (y - offset)) + 3 * lam * cp.norm1(D @ x))
    return equivalent(problem, plain, lambda x: x - offset, 3e-15 * offset * lam * n)


def wide_lasso(rng, n, lam, penalty=pf.L1):
    """More columns than rows, in one random unit, down to nearly a linear program."""
    A, x, unit = rng.normal(size=(n, 2 * n)), cp.Variable(2 * n), 10 ** rng.uniform(-4, 4)
    y = A[:, :5].sum(axis=1) + 0.3 * rng.normal(size=n)
    problem = pf.Problem(2 * n, pf.LeastSquares(unit * A, y), [pf.Term(penalty(unit * lam))])
    plain = Case(None, x, cp.sum_squares(A @ x - y) + lam * cp.norm1(x))
    return equivalent(problem, plain, lambda x: unit * x)


def linear_program(rng, n, lam, d=8):
    """A linear cost over a polytope, with unknowns in different units."""
    G, c, u = rng.normal(size=(n, d)), rng.normal(size=d), cp.Variable(d)
    h, units = rng.uniform(0.5, 2, n), 10 ** rng.uniform(-3, 3, d)
    terms = [
        pf.Term(pyproximal.Box(-np.inf, h), G * units),
        pf.Term(pyproximal.Box(-3 / units, 3 / units)),
    ]
    plain = Case(None, u, c @ u, [G @ u <= h, cp.abs(u) <= 3])
    return equivalent(pf.Problem(d, pf.Linear(c * units), terms), plain, lambda x: units * x)


def infeasible(rng, n, lam, d=6):
    """Bounds on x, and a sum of its entries that they cannot reach."""
    a, unit = rng.uniform(0.2, 2, (1, d)), 10 ** rng.uniform(-4, 4)
    least = unit * a.sum() * (1 + 10 ** rng.uniform(-3, 1))
    terms = [pf.Term(pyproximal.Box(0, unit)), pf.Term(pyproximal.Box(least, 2 * least), a)]
    squares = pf.LeastSquares(rng.normal(size=(n, d)), unit * rng.normal(size=n))
    loss = squares if rng.random() < 0.5 else pf.Linear(rng.normal(size=d))
    return Hard(pf.Problem(d, loss, [*terms, pf.Term(pf.L1(lam))]), status="INFEASIBLE")


def disjoint_sets(rng, n, lam, d=5):
    """A ball, and a plane that passes it by."""
    a, radius = rng.normal(size=d), 10 ** rng.uniform(-3, 3)
    level = radius * np.linalg.norm(a) * (1 + 10 ** rng.uniform(-2, 1))
    terms = [pf.Term(pyproximal.EuclideanBall(0.0, radius)), pf.Term(pf.AffineSet(a, level))]
    return Hard(pf.Problem(d, pf.LeastSquares(None, radius * a), terms), status="INFEASIBLE")


def unbounded(rng, n, lam, d=6):
    """A linear cost that outweighs an ℓ1 penalty, perhaps barely, along one free entry."""
    c, unit = rng.uniform(-0.9, 2, d), 10 ** rng.uniform(-4, 4)
    c[rng.integers(d)] = -1 - 10 ** rng.uniform(-4, 0)
    terms = [pf.Term(pf.L1(lam)), pf.Term(pyproximal.Box(unit, np.inf))]
    return Hard(pf.Problem(d, pf.Linear(lam * c), terms), status="UNBOUNDED")


def unbounded_on_a_graph(rng, n, lam):
    """A linear cost that does not sum to zero, against differences alone."""
    graph, c = neighbour_graph(rng.random((n, 2)), rng, None), rng.normal(size=(n, 2))
    fusion = pf.Term(pf.GroupL2(100 * lam * graph.weights), pf.Differences(graph))
    return Hard(pf.Problem((n, 2), pf.Linear(c), [fusion]), status="UNBOUNDED")


HARD_FAMILIES = {
    "raw lasso": raw_regression,
    "raw logistic": partial(raw_regression, kind="logistic", loss=pf.Logistic),
    "raw bounds": raw_bounds,
    "raw pwa": raw_pwa,
    "user's squares": partial(raw_regression, loss=user_squares),
    "user's logistic": partial(raw_regression, kind="logistic", loss=user_logistic),
    "user's ℓ1": partial(raw_regression, penalty=UserL1),
    "user's groups": partial(offset_pwa, penalty=UserGroups, largest=3),
    "Prox subclass": partial(wide_lasso, penalty=SubclassL1),
    "ill-conditioned lasso": ill_conditioned,
    "ill-conditioned bounds": partial(ill_conditioned, penalty="bounds"),
    "offset pwa": offset_pwa,
    "offset trend": offset_trend,
    "Prox subclass, trend": partial(offset_trend, penalty=SubclassL1),
    "linear program": linear_program,
    "infeasible": infeasible,
    "unbounded": unbounded,
}
# The stopping test is not designed on these. Only the benchmark draws them.
HELD_OUT_FAMILIES = {
    "years and their squares": years_and_their_squares,
    "raw huber": partial(raw_regression, kind="huber", loss=pf.Huber),
    "user's poisson": partial(raw_regression, kind="poisson", loss=user_poisson),
    "user's squares, bounds": partial(raw_bounds, loss=user_squares),
    "user's squares, ill-conditioned": partial(ill_conditioned, loss=user_squares),
    "user's ℓ1, wide": partial(wide_lasso, penalty=UserL1),
    "offset clustering": offset_clustering,
    "disjoint sets": disjoint_sets,
    "unbounded on a graph": unbounded_on_a_graph,
}
