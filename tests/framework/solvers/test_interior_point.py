import pickle

import cvxpy as cp
import numpy as np
import pylops
import pytest
import scipy.sparse as sp
from scipy.optimize import isotonic_regression

import proxfuse as pf
from proxfuse.solvers.interior.costs import interior_cost

SIZE = 8


def mixed(seed, spread):
    """Draw a loss and some terms in wild units, and Clarabel's optimum in plain ones."""
    rng, u = np.random.default_rng(seed), cp.Variable(SIZE)
    units, weight = 10 ** rng.uniform(-spread, spread, SIZE), 10 ** rng.uniform(-spread, spread)
    A, inside, c = rng.normal(size=(30, SIZE)), rng.normal(size=SIZE), rng.normal(size=4)
    y, raw = A @ inside + rng.normal(size=30), A * units
    r = A @ u - y
    loss, fit = [
        (pf.LeastSquares(raw, y, weight), cp.sum_squares(r)),
        (pf.Quantile(raw, y, 0.8, weight), cp.sum(cp.maximum(-0.8 * r, 0.2 * r))),
        (pf.Huber(raw, y, 0.01, weight), cp.sum(cp.huber(r, 0.01))),
        (pf.Logistic(raw, np.sign(y), weight), cp.sum(cp.logistic(-(np.sign(y) * A.T).T @ u))),
        (pf.Term(pf.GroupL2([weight]), raw, offset=y), cp.norm(r)),
        (pf.Term(pf.GroupLinf([weight]), raw, offset=y), cp.norm(r, "inf")),
    ][seed % 6]
    terms, constraints = [pf.Term(pf.L1(weight * units))], []
    fit += cp.norm1(u)
    for kind in rng.choice(6, 3, replace=False):
        K = rng.normal(size=(4, SIZE)) * (rng.random((4, SIZE)) < 0.5)
        scale, z, at = 10 ** rng.uniform(-spread, spread), K @ u, K @ inside
        K = sp.csr_array(scale * K * units)
        if kind < 2:
            norm = (pf.GroupL2, pf.GroupLinf)[kind](weight / scale, groups=[[0, 2, 3], [1, 2]])
            terms.append(pf.Term(norm, K, offset=scale * c))
            fit += sum(cp.norm((z - c)[group], (2, "inf")[kind]) for group in ([0, 2, 3], [1, 2]))
            continue
        function, constraint = [
            (pf.Equals(scale * at), z == at),
            (pf.Box(upper=scale * (at + 0.1)), z <= at + 0.1),
            (pf.Box(scale * (at - 0.2), scale * (at + 0.2)), cp.abs(z - at) <= 0.2),
            (pf.AffineSet(np.ones(4), scale * at.sum()), cp.sum(z) == at.sum()),
        ][kind - 2]
        terms.append(pf.Term(function, K))
        constraints.append(constraint)
    optimum = cp.Problem(cp.Minimize(fit), constraints).solve(solver="CLARABEL")
    return pf.Problem(SIZE, loss, terms), weight * optimum


@pytest.mark.parametrize("seed", range(18))
def test_every_loss_and_cone_in_any_units(seed):
    problem, optimum = mixed(seed, spread=3)
    result = pf.solve(problem, pf.InteriorPoint(), tol=1e-6, max_iter=40)
    assert result.converged
    assert result.objective == pytest.approx(optimum, rel=2e-6)


def test_a_trend_so_stiff_that_it_is_the_least_squares_line():
    t = np.linspace(0, 1, 3000)
    y = np.abs(t - 0.3) + np.random.default_rng(0).normal(size=len(t))
    second = sp.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(len(t) - 2, len(t)))
    problem = pf.Problem(len(t), pf.LeastSquares(None, y), [pf.Term(pf.L1(1e6), second)])
    result = pf.solve(problem, pf.InteriorPoint(), max_iter=25)
    assert np.allclose(result.x, np.polyval(np.polyfit(t, y, 1), t), atol=1e-3)
    assert not result.splits[0].any()


@pytest.mark.parametrize("norm", [pf.L1, pf.GroupL2, pf.GroupLinf])
def test_zeros_are_exactly_those_of_the_prox(norm):
    y = np.random.default_rng(0).normal(size=(12, 3))
    problem = pf.Problem(y.shape, pf.LeastSquares(None, y, 0.5), [pf.Term(norm(1.6))])
    x, expected = pf.solve(problem, pf.InteriorPoint(), tol=1e-8).x, norm(1.6).prox(y, 1.0)
    assert np.array_equal(x == 0, expected == 0)
    assert np.allclose(x, expected, atol=1e-3)


def control(start):
    """Steer a double integrator to rest in ten steps, with a bounded force."""
    dynamics = sp.eye_array(22) - sp.kron(sp.eye_array(11, k=-1), [[1, 1], [0, 1]])
    inputs = -sp.kron(sp.eye_array(11, 10, k=-1), [[0], [1]])
    return pf.Problem(
        {"x": 22, "u": 10},
        [pf.LeastSquares("x", np.zeros(22)), pf.LeastSquares("u", np.zeros(10), 0.1)],
        [
            pf.Term(pf.Equals(np.r_[start, np.zeros(20)]), {"x": dynamics, "u": inputs}),
            pf.Term(pf.Box(-0.5, 0.5), "u"),
        ],
    )


def test_a_re_solve_takes_one_step_though_other_bounds_bind():
    first = pickle.loads(pickle.dumps(pf.solve(control([2.0, 0.0]), pf.InteriorPoint())))
    warm = pf.solve(control([0.5, -0.3]), pf.InteriorPoint(), warm_start=first)
    cold = pf.solve(control([0.5, -0.3]), pf.ADMM(), tol=1e-8)
    assert np.sum(np.abs(first.x["u"]) > 0.4999) > np.sum(np.abs(warm.x["u"]) > 0.4999)
    assert warm.n_iter == 1
    assert np.allclose(warm.x["u"], cold.x["u"], atol=1e-4)


@pytest.mark.parametrize(
    ("terms", "status"),
    [
        ([pf.Term(pf.Box(0, 1)), pf.Term(pf.Equals(3.0), np.ones((1, 2)))], pf.Status.INFEASIBLE),
        ([pf.Term(pf.Box(0)), pf.Term(pf.L1(0.5))], pf.Status.UNBOUNDED),
    ],
)
def test_iterates_show_that_there_is_no_solution(terms, status):
    with pytest.warns(pf.ConvergenceWarning):
        result = pf.solve(pf.Problem(2, pf.Linear([-1.0, 1.0]), terms), pf.InteriorPoint())
    assert result.status is status


@pytest.mark.parametrize("terms", [[], [pf.Term(pf.L1(0.0))], [pf.Term(pf.Box())]])
def test_no_cone_at_all(terms):
    problem = pf.Problem(2, pf.Poisson(None, [3.0, 700.0]), terms)
    assert np.allclose(pf.solve(problem, pf.InteriorPoint(), tol=1e-10).x, np.log([3, 700]), 1e-3)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (pf.Term(pf.Nuclear((20, 20))), "Nuclear"),
        (pf.Term(pf.L1(1.0), pylops.CausalIntegration(400)), "no matrix"),
    ],
)
def test_refusals_name_the_term(term, message):
    problem = pf.Problem((20, 20), pf.LeastSquares(None, np.eye(20)), [term])
    assert interior_cost(problem) == np.inf
    with pytest.raises(pf.EngineMismatchError, match=rf"terms\[0\].*{message}"):
        pf.solve(problem, pf.InteriorPoint())


def test_duals_far_larger_than_the_start_suggests():
    y = np.sin(np.linspace(0, 9, 3000)) + 0.3 * np.random.default_rng(0).normal(size=3000)
    rises = pf.Term(pf.Box(upper=0), pf.Differences(pf.chain_graph(3000)))
    result = pf.solve(pf.Problem(3000, pf.LeastSquares(None, y), [rises]), pf.InteriorPoint())
    assert result.objective == pytest.approx(np.sum((isotonic_regression(y).x - y) ** 2), rel=1e-5)


def test_a_warm_start_from_another_norm_on_the_same_rows():
    y, result = np.random.default_rng(0).normal(size=(5, 2)), None
    for norm in (pf.GroupL2(1.0), pf.L1(1.0), pf.L1(0.3), pf.GroupLinf(1.0), pf.GroupLinf(0.5)):
        problem = pf.Problem(y.shape, pf.LeastSquares(None, y, 0.5), [pf.Term(norm)])
        result = pf.solve(problem, pf.InteriorPoint(), tol=1e-8, warm_start=result)
        assert np.allclose(result.x, norm.prox(y, 1.0), atol=1e-3)
