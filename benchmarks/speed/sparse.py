"""Sparse regression, beside skglm and celer."""

from functools import partial

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from scipy.signal import lfilter

import proxfuse as pf

from .case import Case

# The estimators' default is the first. It leaves sparse logistic regression 3% above its optimum.
TOLERANCES = 1e-4, 1e-5, 1e-6, 1e-7


def correlated_design(seed, n=1000, p=10_000):
    """Columns that are an AR(1) sequence with coefficient 0.6, and 50 coefficients.

    The matrix is in Fortran order, which spares the peers a copy.
    """
    rng = np.random.default_rng(seed)
    A = np.asfortranarray(lfilter([0.8], [1, -0.6], rng.normal(size=(n, p))))
    return A, A[:, rng.choice(p, 50, replace=False)] @ rng.normal(size=50) + rng.normal(size=n)


def tightened(call):
    """Make a peer of ``call(tol)``, at the loosest of its tolerances that is accurate enough."""

    def peer(case, stopwatch):
        score = case.scorer()
        goal = score(stopwatch.our_answer) * (1 + case.tol)
        tol = next((tol for tol in TOLERANCES if score(call(tol)) <= goal), TOLERANCES[-1])
        return stopwatch.best(lambda: call(tol))

    return peer


def fitted(estimator, A, y):
    return tightened(lambda tol: estimator.set_params(fit_intercept=False, tol=tol).fit(A, y).coef_)


def lasso_model(A, y, lam):
    x = cp.Variable(A.shape[1])
    return x, cp.Problem(cp.Minimize(cp.sum_squares(A @ x - y) + lam * cp.norm1(x)))


def lasso(seed, share):
    import celer
    import skglm

    A, y = correlated_design(seed)
    lam = share * np.abs(2 * A.T @ y).max()
    alpha = lam / (2 * len(y))
    return Case(
        lambda: pf.Problem(A.shape[1], pf.LeastSquares(A, y), [pf.Term(pf.L1(lam))]),
        partial(lasso_model, A, y, lam),
        {"skglm": fitted(skglm.Lasso(alpha), A, y), "celer": fitted(celer.Lasso(alpha), A, y)},
    )


def lasso_path(seed):
    from celer import celer_path

    A, y = correlated_design(seed)
    lams = np.abs(2 * A.T @ y).max() * np.geomspace(1, 0.01, 50)

    def declare():
        return pf.Problem(A.shape[1], pf.LeastSquares(A, y), [pf.Term(pf.L1())])

    def celer(tol):
        return celer_path(A, y, "lasso", alphas=lams / (2 * len(y)), tol=tol)[1][:, -1]

    return Case(
        declare,
        partial(lasso_model, A, y, lams[-1]),
        {"celer": tightened(celer)},
        run=lambda: pf.solve_path(declare(), lams)[-1].x,
    )


def group_lasso(seed):
    from skglm import GroupLasso

    A, y = correlated_design(seed)
    lam = 0.05 * np.linalg.norm((2 * A.T @ y).reshape(-1, 10), axis=1).max()
    weights = np.full(A.shape[1] // 10, lam)

    def model():
        x = cp.Variable(A.shape[1])
        penalty = weights @ cp.norm(cp.reshape(x, (-1, 10), "C"), 2, axis=1)
        return x, cp.Problem(cp.Minimize(cp.sum_squares(A @ x - y) + penalty))

    return Case(
        lambda: pf.Problem(A.shape[1], pf.LeastSquares(A, y), [pf.Term(pf.GroupL2(weights))]),
        model,
        {"skglm": fitted(GroupLasso(10, lam / (2 * len(y))), A, y)},
    )


def sparse_logistic(seed, n=20_000, p=50_000):
    from skglm import SparseLogisticRegression

    rng = np.random.default_rng(seed)
    entries = sp.random_array((n, p), density=1e-3, rng=rng, data_sampler=rng.standard_normal)
    A = sp.csc_matrix(entries)
    scores = A[:, rng.choice(p, 2000, replace=False)] @ rng.normal(0, 3, 2000)
    y = np.sign(scores + rng.normal(0, 0.3, n))
    lam = 0.1 * np.abs(A.T @ y).max() / 2

    def model():
        x = cp.Variable(p)
        fit = cp.sum(cp.logistic(-cp.multiply(y, A @ x)))
        return x, cp.Problem(cp.Minimize(fit + lam * cp.norm1(x)))

    return Case(
        lambda: pf.Problem(p, pf.Logistic(A, y), [pf.Term(pf.L1(lam))]),
        model,
        {"skglm": fitted(SparseLogisticRegression(lam / n), A, y)},
    )


CASES = {
    "lasso-0.1": ("Lasso, 1,000 × 10,000, share 0.1", partial(lasso, share=0.1)),
    "lasso-0.01": ("Lasso, share 0.01", partial(lasso, share=0.01)),
    "lasso-path": ("Lasso, a path of 50 values down to 0.01", lasso_path),
    "group-lasso": ("Group lasso, share 0.05", group_lasso),
    "sparse-logistic": ("Sparse logistic, 20,000 × 50,000, share 0.1", sparse_logistic),
}
