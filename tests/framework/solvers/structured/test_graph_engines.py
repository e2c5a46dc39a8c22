import cvxpy as cp
import numpy as np
import pylops
import pytest
import scipy.sparse as sp
from oracle import Case, convex_clustering

import proxfuse as pf
from proxfuse.solvers.structured.chain import Chain
from proxfuse.solvers.structured.dual_ascent import DualAscent

CHAIN = Chain(pf.ProximalGradient())


def steps(rng, n):
    return np.cumsum(rng.normal(size=n) * (rng.random(n) < 0.2)) + 0.3 * rng.normal(size=n)


@pytest.mark.parametrize("n", [2, 3, 60])
@pytest.mark.parametrize("lam", [0.01, 1.0, 1e3])
def test_one_prox_solves_a_weighted_chain(n, lam):
    rng, x = np.random.default_rng(n), cp.Variable(n)
    y, masses = steps(rng, n), 10 ** rng.uniform(-2, 2, n)
    weights = lam * rng.random(n - 1) * (np.arange(n - 1) % 20 < 19)
    jumps = pf.Term(pf.L1(weights), pf.Differences(pf.chain_graph(n)))
    problem = pf.Problem(n, pf.LeastSquares(None, y, weight=masses), [jumps])
    result = pf.solve(problem, CHAIN, tol=1e-12)
    objective = masses @ (x - y) ** 2 + weights @ cp.abs(cp.diff(x))
    Case(problem, x, objective).assert_solved_by(result, 1e-9)
    assert result.n_iter == 1
    force = problem.loss.grad(result.x) + jumps.operator.transpose_times(result.duals[0])
    np.testing.assert_allclose(force, 0, atol=1e-9)


def test_an_offset_and_a_huge_weight_cost_the_chain_no_digits():
    y, differences = steps(np.random.default_rng(0), 500), pf.Differences(pf.chain_graph(500))

    def denoised(y, lam):
        terms = [pf.Term(pf.L1(lam), differences)]
        return pf.solve(pf.Problem(500, pf.LeastSquares(None, y), terms), CHAIN).x

    np.testing.assert_allclose(denoised(y + 1e8, 3.0) - 1e8, denoised(y, 3.0), atol=1e-7)
    np.testing.assert_allclose(denoised(y, 1e18), y.mean(), atol=1e-11)


@pytest.mark.parametrize("engine", [CHAIN, DualAscent()], ids=["chain", "dual ascent"])
@pytest.mark.parametrize(
    "operator",
    [
        pf.Differences(pf.chain_graph(12)),
        np.diff(np.eye(12), axis=0) * np.arange(11)[:, None],
        pylops.FirstDerivative((12, 3), axis=0, kind="forward", sampling=0.5),
        pylops.FirstDerivative((12, 3), axis=1, kind="forward"),
    ],
    ids=["graph", "matrix", "down", "across"],
)
def test_differences_are_recognised_however_they_are_declared(operator, engine):
    y, x = steps(np.random.default_rng(1), 36).reshape(12, 3), cp.Variable(36)
    problem = pf.Problem(y.shape, pf.LeastSquares(None, y), [pf.Term(pf.L1(0.4), operator)])
    K, result = problem.terms[0].operator.tosparse(), pf.solve(problem, engine, tol=1e-8)
    objective = cp.sum_squares(x - y.ravel()) + 0.4 * cp.norm1(K @ x)
    Case(problem, x, objective).assert_solved_by(result, 1e-8)
    np.testing.assert_allclose(K.T @ result.duals[0], 2 * (y - result.x).ravel(), atol=1e-3)


def test_other_operators_and_losses_are_not_taken():
    y, ring = np.arange(4.0), pf.Differences(pf.Graph(4, [(0, 1), (1, 2), (2, 3), (0, 3)]))

    def problem(operator, A=None):
        return pf.Problem(4, pf.LeastSquares(A, y), [pf.Term(pf.L1(), operator)])

    assert DualAscent.takes(problem(ring))
    assert not Chain.takes(problem(ring))
    assert not DualAscent.takes(problem(ring, np.tri(4)))
    for matrix in (sp.eye_array(3, 4) + sp.eye_array(3, 4, k=1), np.diff(np.eye(4), 2, axis=0)):
        assert not Chain.takes(problem(matrix))
        assert not DualAscent.takes(problem(matrix))


def test_the_chain_prox_serves_any_smooth_loss():
    rng, x = np.random.default_rng(2), cp.Variable(40)
    A = rng.normal(size=(60, 40))
    labels = np.sign(A @ steps(rng, 40) + rng.normal(size=60))
    jumps = pf.Term(pf.L1(2.0), pf.Differences(pf.chain_graph(40)))
    problem = pf.Problem(40, pf.Logistic(A, labels), [jumps])
    objective = cp.sum(cp.logistic(-cp.multiply(labels, A @ x))) + 2 * cp.norm1(cp.diff(x))
    Case(problem, x, objective).assert_solved_by(pf.solve(problem, CHAIN))


@pytest.mark.parametrize("flaw", ["none", "disconnected", "isolated", "zero weights", "duplicates"])
def test_dual_ascent_agrees_with_clarabel_and_bounds_its_error(flaw):
    case = convex_clustering(np.random.default_rng(3), 80, 1e3, 1.0, flaw)
    case.assert_solved_by(pf.solve(case.problem, DualAscent()))
    rough = pf.solve(case.problem, DualAscent(), tol=0.05)
    assert 1e-6 < rough.objective / case.optimum - 1 <= rough.error


def test_a_path_of_fusions_is_cheaper_than_its_solves_and_as_right():
    case = convex_clustering(np.random.default_rng(4), 300, 1.0, 10.0, "none")
    lams, engine = np.linspace(0.5, 1, 20), DualAscent()
    path = list(pf.follow_path(case.problem, lams, engine))
    case.assert_solved_by(path[-1])
    cold = pf.solve(case.problem, engine)
    assert np.mean([result.n_iter for result in path]) < cold.n_iter / 2
    assert pf.fused_groups(case.problem, path[-1]).max() + 1 == len(np.unique(path[-1].x, axis=0))
