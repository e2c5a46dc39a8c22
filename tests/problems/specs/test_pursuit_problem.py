"""The spec against a literal reading of Table 1, and against cvxpy."""

from dataclasses import replace
from itertools import islice, pairwise

import cvxpy as cp
import numpy as np
import pytest

from proxfuse import ADMM, State, solve
from proxfuse.problems import dual_change_below, pursuit_problem, subspace_error
from proxfuse.problems.datasets import make_corrupted_subspaces

DATA = make_corrupted_subspaces(24, 12, 2, 2, corrupted=3)


def iterate(problem, engine, n_iter, **start):
    return next(islice(engine.states(problem, State(problem.start(start))), n_iter - 1, None))


def table_1(X, S, lam, mu, growth, decoupled, n_iter):
    """Sample by sample and with the unscaled dual, as the paper writes it."""
    S, k = list(S), len(S)
    A, Y = [np.zeros((len(X), basis.shape[1])) for basis in S], np.zeros_like(X)

    def low_rank(skip=None):
        return sum(A[p] @ S[p].T for p in range(k) if p != skip)

    for _ in range(n_iter):
        V = X - low_rank() + Y / mu
        E = np.sign(V) * np.maximum(np.abs(V) - lam / mu, 0)
        for j in range(k):
            for i, v in enumerate(X - E - low_rank(skip=j) + Y / mu):
                A[j][i] = S[j].T @ v * max(1 - 1 / (mu * np.linalg.norm(S[j].T @ v)), 0)
        for i in range(len(X) if decoupled else 0):
            for j in np.argsort([np.linalg.norm(a[i]) for a in A])[:-1]:
                A[j][i] = 0
        for j in range(k):
            M = (E + (0 if decoupled else low_rank(skip=j)) - Y / mu - X).T @ A[j]
            U, _, Vt = np.linalg.svd(M, full_matrices=False)
            S[j] = -U @ Vt
        Y = Y + mu * (X - E - low_rank())
        mu *= growth
    return E, S, Y


@pytest.mark.parametrize("decoupled", [True, False])
@pytest.mark.parametrize("growth", [1.0, 1.1])
@pytest.mark.parametrize("dims", [[2, 2, 2], [1, 3, 2]])
def test_iterates_are_those_of_table_1(decoupled, growth, dims):
    # The start is near enough for each subspace to keep samples, so that (11) has one answer.
    data, rng = make_corrupted_subspaces(60, 12, 3, dims), np.random.default_rng(1)
    X, bases = data.X, [np.linalg.qr(B + rng.normal(0, 0.1, B.shape))[0] for B in data.bases]
    problem = pursuit_problem(X, 3, dims, 4.0, bases=bases, decoupled=decoupled)
    state = iterate(problem, ADMM(rho=3.0, growth=growth), 8)
    E, S, Y = table_1(X, bases, 4.0, 3.0, growth, decoupled, 8)
    np.testing.assert_allclose(state.x["E"], E, atol=1e-9)
    np.testing.assert_allclose(state.duals[0], Y, atol=1e-9)
    for ours, literal in zip(state.x["S"], S, strict=True):
        np.testing.assert_allclose(
            ours, np.pad(literal, [(0, 0), (0, max(dims) - literal.shape[1])]), atol=1e-9
        )


def test_with_the_bases_held_the_convex_optimum_is_reached():
    data, lam = make_corrupted_subspaces(20, 8, 2, 2, noise=0.05, missing=10), 0.8
    problem = pursuit_problem(data.X, 2, 2, lam, bases=data.bases, decoupled=False)
    held = replace(problem.blocks[2], step=lambda blocks, dual, mu: blocks["S"])
    result = solve(replace(problem, blocks=[*problem.blocks[:2], held]), ADMM(rho=5.0), tol=1e-7)

    A = [cp.Variable((20, 2)) for _ in data.bases]
    E = np.nan_to_num(data.X) - A[0] @ data.bases[0].T - A[1] @ data.bases[1].T
    errors = cp.sum(cp.multiply(~np.isnan(data.X), cp.abs(E)))
    objective = lam * errors + sum(cp.sum(cp.norm(a, axis=1)) for a in A)
    optimum = cp.Problem(cp.Minimize(objective)).solve(solver=cp.CLARABEL)
    assert result.objective == pytest.approx(optimum, rel=1e-5)


@pytest.mark.parametrize(
    "engine",
    [None, ADMM(rho=0.22, growth=lambda t: 1.00001**t)],
    ids=["default", "compound"],
)
def test_recovery_from_random_samples(engine):
    X = DATA.X.copy()
    result = solve(pursuit_problem(X, 2, 2, 2.0), engine, max_iter=3000)
    assert result.converged
    assert subspace_error(DATA.bases, result.x["S"]) < 1e-4
    np.testing.assert_allclose(result.x["E"], DATA.errors, atol=1e-2)
    np.testing.assert_array_equal(X, DATA.X)


@pytest.mark.filterwarnings("ignore::proxfuse.ConvergenceWarning")
def test_the_papers_rule_stops_when_the_dual_first_settles():
    duals, rule = [0], dual_change_below(1e-2)

    def record(n_iter, state):
        duals.append(state.duals[0].copy())
        return rule(n_iter, state)

    solve(
        pursuit_problem(DATA.X, 2, 2, 2.0), ADMM(rho=0.5, growth=1.01), tol=1e-12, callback=record
    )
    changes = [np.linalg.norm(after - before) for before, after in pairwise(duals)]
    assert changes[-1] <= 1e-2 < min(changes[:-1])


def test_a_subspace_that_loses_every_sample_is_reseeded():
    X = np.pad(DATA.clean, [(0, 0), (0, 2)])
    useless = np.eye(14)[:, 12:]
    problem = pursuit_problem(X, 2, 2, 2.0, bases=[X[:2].T, useless])
    S = iterate(problem, ADMM(rho=0.22, growth=1.01), 400).x["S"]
    assert subspace_error(DATA.bases, S[:, :12]) < 0.01


@pytest.mark.parametrize("unit", [1e-100, 1e4])
def test_the_default_schedule_follows_the_units(unit):
    result = solve(pursuit_problem(unit * DATA.X, 2, 2, 2.0), max_iter=3000)
    np.testing.assert_allclose(result.x["E"] / unit, DATA.errors, atol=1e-2)


def test_float32_stays_float32():
    blocks = iterate(pursuit_problem(DATA.X.astype(np.float32), 2, 2, 2.0), ADMM(), 5).x
    assert {block.dtype for block in blocks.values()} == {np.dtype(np.float32)}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": DATA.X[0]}, "2-D"),
        ({"X": np.where(DATA.errors, np.inf, DATA.X)}, "infinite"),
        ({"lam": -1}, "non-negative"),
        ({"lam": [1, 2]}, "each column"),
        ({"dim": 12}, "every sample"),
        ({"n_clusters": 13}, "26 samples"),
        ({"bases": DATA.bases[:1]}, "bases must be"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        pursuit_problem(**{"X": DATA.X, "n_clusters": 2, "dim": 2, "lam": 1.0, **changes})
