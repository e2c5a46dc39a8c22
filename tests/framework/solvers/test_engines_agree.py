"""Each engine keeps the promise of ``tol``, with Clarabel as the judge."""

import numpy as np
import pytest
from oracle import ENGINES, VARIANTS, grid, make_case

import proxfuse as pf


@pytest.mark.parametrize(("family", "variant"), grid())
def test_every_engine_agrees_with_clarabel(family, variant):
    case = make_case(family, seed=1, n=30, **VARIANTS[variant])
    for engine in ENGINES:
        case.assert_solved_by(pf.solve(case.problem, engine))


@pytest.mark.parametrize("family", ["subspace", "pwa p=1", "fused lasso", "total variation"])
@pytest.mark.parametrize(
    "engine",
    [
        None,
        pf.ADMM(linear_solver="cg"),
        pf.ADMM(linear_solver="direct", relaxation=1.0),
        pf.ADMM(split_loss=True),
        pf.ADMM(rho=1.0),
        pf.ADMM(rho=0.1, growth=lambda iteration: 1.1 if iteration < 20 else 1),
        pf.ProximalGradient(accelerate=False),
        pf.PrimalDual(relaxation=1.0),
    ],
)
def test_settings_change_the_route_but_not_the_answer(family, engine):
    case = make_case(family, seed=2)
    case.assert_solved_by(pf.solve(case.problem, engine))


@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-7])
@pytest.mark.parametrize("family", ["affine subspace", "convex clustering", "wide lasso"])
def test_any_tolerance_is_kept(family, tol):
    case = make_case(family, seed=3)
    for engine in ENGINES:
        case.assert_solved_by(pf.solve(case.problem, engine, tol=tol), tol)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("family", ["wide lasso", "huber lasso", "logistic network lasso"])
def test_a_warm_start_that_barely_moves_is_not_taken_for_converged(family, engine):
    case = make_case(family, seed=4, n=20, lam=0.03)
    nearby = pf.solve(case.problem.scaled(0.8), tol=1e-4)
    case.assert_solved_by(pf.solve(case.problem, engine, tol=1e-3, warm_start=nearby), 1e-3)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_path_matches_separate_solves_in_the_order_given(engine):
    lams = [3.0, 0.0, 0.5, 0.55, 30.0]
    results = pf.solve_path(make_case("subspace", seed=5).problem, lams, engine)
    for lam, result in zip(lams, results, strict=True):
        make_case("subspace", seed=5, lam=lam).assert_solved_by(result)


@pytest.mark.parametrize(
    ("family", "most"), [("pwa p=2", 120), ("subspace", 120), ("convex clustering", 60)]
)
def test_the_default_engine_needs_few_iterations(family, most):
    assert pf.solve(make_case(family, seed=6, n=1500).problem).n_iter <= most


@pytest.mark.parametrize("engine", ENGINES)
def test_duals_and_splits_satisfy_the_optimality_conditions(engine):
    problem = make_case("subspace", seed=7).problem
    result = pf.solve(problem, engine, tol=1e-9)
    x, gradient = result.x.ravel(), problem.loss.grad(result.x)
    forces = [
        term.operator.H @ dual for term, dual in zip(problem.terms, result.duals, strict=True)
    ]
    assert np.abs(gradient + sum(forces)).max() < 1e-4 * np.abs(gradient).max()
    np.testing.assert_allclose(result.splits[0], problem.terms[0].operator @ x, atol=1e-4)
    loads = np.linalg.norm(result.duals[0].reshape(-1, 3), axis=1)
    assert (loads <= problem.terms[0].function.weights * (1 + 1e-9)).all()
