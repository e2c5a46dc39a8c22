import cvxpy as cp
import numpy as np
import pytest
from oracle import ENGINES, Case, make_case

import proxfuse as pf

PROBLEM = make_case("pwa p=2").problem


def nearest_non_negative(y):
    def z_step(blocks, dual, rho):
        return np.maximum(blocks["x"] + dual, 0, out=blocks["z"])

    return pf.BlockProblem(
        blocks=[
            pf.Block("x", 0 * y, lambda blocks, u, rho: (y + rho * (blocks["z"] - u)) / (1 + rho)),
            pf.Block("z", 0 * y, z_step),
        ],
        residual=lambda blocks: blocks["x"] - blocks["z"],
        objective=lambda blocks: 0.5 * np.sum((blocks["z"] - y) ** 2),
    )


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"max_iter": 3}, pf.Status.MAX_ITER),
        ({"max_time": 0}, pf.Status.MAX_TIME),
    ],
)
def test_stopping_early_warns_and_says_why(options, status):
    with pytest.warns(pf.ConvergenceWarning, match=status.value):
        result = pf.solve(PROBLEM, **options)
    assert (result.status, result.converged) == (status, False)
    assert result.n_iter <= 3
    assert result.objective == pytest.approx(PROBLEM.objective(result.x))


def test_stopping_by_the_callback_is_no_warning():
    result = pf.solve(PROBLEM, callback=lambda n_iter, state: n_iter == 3)
    assert (result.status, result.n_iter) == (pf.Status.CALLBACK, 3)


def test_the_callback_sees_every_iteration_and_the_history_ends_at_the_result():
    seen = []
    result = pf.solve(PROBLEM, callback=lambda n_iter, state: seen.append(n_iter))
    assert seen == list(range(1, result.n_iter + 1))
    assert result.history["iteration"][-1] == result.n_iter
    assert result.history["objective"][-1] == result.objective
    assert result.history["error"][-1] <= 1e-5 < result.history["error"][0]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_warm_start_saves_iterations(engine):
    cold = pf.solve(PROBLEM, engine)
    warm = pf.solve(PROBLEM, engine, warm_start=pf.solve(PROBLEM, tol=1e-9))
    assert warm.n_iter <= cold.n_iter / 3


def test_progress_is_shown_only_on_request(capsys):
    pf.solve(PROBLEM)
    assert capsys.readouterr() == ("", "")
    pf.solve(PROBLEM, progress=True)
    assert "objective" in capsys.readouterr().err


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("scale", [1e-100, 1.0, 1e100])
def test_a_problem_with_no_loss_is_solved_in_any_units(engine, scale):
    rng, x = np.random.default_rng(0), cp.Variable(20)
    A, b = rng.normal(size=(8, 20)), rng.normal(size=8)
    optimum = Case(None, x, cp.norm1(x), [A @ x == b]).optimum
    problem = pf.Problem(20, terms=[pf.Term(pf.L1()), pf.Term(pf.AffineSet(A, scale * b))])
    assert pf.solve(problem, engine).objective == pytest.approx(scale * optimum, rel=1e-5, abs=0)


@pytest.mark.parametrize("engine", [pf.ADMM(), pf.ADMM(rho=0.01, growth=1.05)])
@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_a_block_problem_is_solved_in_any_units_and_left_unchanged(engine, scale):
    y = scale * np.random.default_rng(0).normal(size=10)
    problem = nearest_non_negative(y)
    result = pf.solve(problem, engine)
    np.testing.assert_allclose(result.x["z"], np.maximum(y, 0), atol=1e-4 * scale)
    np.testing.assert_allclose(result.duals[0], np.minimum(y, 0), atol=1e-4 * scale)
    assert not problem.blocks[1].initial.any()
    assert pf.solve(problem, engine, warm_start=result).n_iter < result.n_iter


@pytest.mark.parametrize("engine", [pf.PrimalDual(), pf.ProximalGradient()])
def test_only_admm_takes_a_block_problem(engine):
    with pytest.raises(pf.EngineMismatchError, match="ADMM"):
        pf.solve(nearest_non_negative(np.ones(2)), engine)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pf.solve(PROBLEM, tol=0), "tol"),
        (lambda: pf.solve(PROBLEM, pf.ADMM), "engine object"),
        (lambda: pf.solve(PROBLEM, x0=np.zeros(3)), "shape"),
        (lambda: pf.solve(PROBLEM, x0=np.full(PROBLEM.shape, np.nan)), "NaN"),
        (lambda: pf.solve_path(PROBLEM, [1, -1]), "negative"),
        (lambda: pf.ADMM(rho=-1), "rho"),
        (lambda: pf.ADMM(relaxation=2), "relaxation"),
        (lambda: pf.Problem(3, terms=[pf.L1()]), "Wrap it"),
        (lambda: pf.Problem((3, 2), terms=[pf.Term(pf.GroupL2([1, 1]))]), "2 weights"),
        (lambda: pf.Problem((2, 3), terms=[pf.Term(pf.Stiefel((3, 2)))]), "shape"),
        (
            lambda: pf.Problem((2, 3), pf.LeastSquares(pf.Rowwise(np.ones((3, 2))), np.ones(3))),
            "shape",
        ),
        (lambda: pf.Problem((2, 3), pf.LeastSquares(None, np.ones((3, 2)))), "shape"),
        (lambda: pf.LeastSquares(np.eye(3), np.ones(2)), "same number of samples"),
        (lambda: pf.Logistic(None, [1, 2]), "0 and 1"),
        (lambda: pf.L1(-1), "negative"),
        (lambda: pf.L1().prox([1.0], np.nan), "tau"),
        (lambda: pf.AffineSet([[1, 1], [2, 2]], [1, 3]), "no solution"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
