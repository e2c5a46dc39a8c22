"""The specs with a matrix unknown, and their pieces, against Clarabel and closed forms."""

from functools import cache

import cvxpy as cp
import numpy as np
import pytest
from oracle import ENGINES, Case, neighbour_graph, row_products, sum_of_norms

import proxfuse as pf
from proxfuse import problems
from proxfuse.problems import datasets


def two_subspaces(scale, flaw, n=7, dims=(1, 2), n_features=4):
    X = scale * datasets.make_mixed_subspaces(dims, n_features, n, noise=0.05).X
    if flaw == "duplicates":
        X[-4:] = X[:4]
    return X


def sparse_representation(scale, lam, flaw):
    X, lam = two_subspaces(scale, flaw, n=5, n_features=12), 0.1 * lam * scale**2
    C = cp.Variable((len(X), len(X)))
    objective = 0.5 * cp.sum_squares(X.T - X.T @ C) + lam * cp.sum(cp.abs(C))
    return Case(problems.sparse_representation_problem(X, lam), C, objective, [cp.diag(C) == 0])


def robust_pca(scale, lam, flaw):
    X = scale * datasets.make_corrupted_subspaces(12, 7, 1, 1, noise=0.01).X
    lam, E = np.full(X.shape, 0.3 * lam), cp.Variable(X.shape)
    if flaw == "duplicates":
        X[-4:] = X[:4]
    if flaw == "zero weights":
        lam.flat[::5] = 0
    objective = cp.normNuc(X - E) + cp.sum(cp.multiply(lam, cp.abs(E)))
    return Case(problems.robust_pca_problem(X, lam), E, objective)


def projector(scale, lam, flaw, codimension=2):
    X, lam = two_subspaces(scale, flaw, dims=(1, 1), n_features=3), 0.05 * lam * scale**2
    graph, P = neighbour_graph(X, np.random.default_rng(0), flaw), cp.Variable((len(X), 9))
    matrices = [cp.reshape(row, (3, 3), order="C") for row in P]
    fit = sum(x @ matrix @ x for x, matrix in zip(X, matrices, strict=True))
    fantope = [
        constraint
        for M in matrices
        for constraint in (M == M.T, M >> 0, M << np.eye(3), cp.trace(M) == codimension)
    ]
    problem = problems.projector_problem(X, graph, lam, codimension)
    return Case(problem, P, fit + sum_of_norms(P, graph, lam), fantope)


def surface(scale, lam, flaw):
    X, b = datasets.make_crossing_circles(2, 15).X, cp.Variable((30, 4))
    graph, lam = neighbour_graph(X, np.random.default_rng(0), flaw), 0.05 * lam
    lifted = np.column_stack([X[:, 0] ** 2 + X[:, 1] ** 2, X, np.ones(30)])
    objective = cp.sum_squares(row_products(lifted, b)) + sum_of_norms(b, graph, lam)
    problem = problems.surface_problem(X, graph, lam, [1, 0, 0, 0], problems.sphere_features)
    return Case(problem, b, objective, [b[:, 0] == 1])


UNITS = [(1e-4, 1, None), (1e4, 1, None), (1, 1, "duplicates")]
GRAPHS = [(1, 1, "disconnected"), (1, 1, "isolated"), (1, 1, "zero weights")]
VARIANTS = {
    sparse_representation: [*UNITS, (1, 0, None)],
    robust_pca: [*UNITS, (1, 1, "zero weights")],
    projector: [*UNITS, *GRAPHS],
    surface: GRAPHS,
}


@cache
def case_of(family, variant):
    return family(*variant)


@pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: type(engine).__name__)
@pytest.mark.parametrize(
    ("family", "variant"),
    [(family, v) for family, variants in VARIANTS.items() for v in [(1, 1, None), *variants]],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_every_engine_agrees_with_clarabel(family, variant, engine):
    case = case_of(family, variant)
    case.assert_solved_by(pf.solve(case.problem, engine))


@pytest.mark.parametrize("flaw", [None, "duplicates"])
@pytest.mark.parametrize("n_features", [4, 20])
def test_the_reduced_low_rank_representation_solves_the_full_problem(n_features, flaw):
    X, C = two_subspaces(1, flaw, n=5, n_features=n_features), cp.Variable((10, 10))
    full = Case(None, C, cp.normNuc(C) + 0.7 * cp.sum(cp.norm(X.T - X.T @ C, axis=0)))
    for engine in ENGINES:
        for scale in (1, 1e-4, 1e4):
            problem = problems.low_rank_representation_problem(scale * X, 0.7 / scale)
            result = pf.solve(problem, engine)
            value = full.value(problems.low_rank_coefficients(scale * X, result.x))
            assert value == pytest.approx(result.objective, rel=1e-9)
            assert value == pytest.approx(full.optimum, rel=1e-5)


@pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: type(engine).__name__)
def test_without_a_penalty_the_optimum_is_zero(engine):
    X = two_subspaces(1, None)
    for problem in (
        problems.projector_problem(X, pf.knn_graph(X, 3), 0.0, 2),
        problems.robust_pca_problem(X, 0.0),
        problems.low_rank_representation_problem(X, 0.0),
    ):
        assert abs(pf.solve(problem, engine).objective) < 1e-8


@pytest.mark.parametrize("codimension", [1, 2, 3])
def test_fully_fused_projectors_are_pca(codimension):
    X = np.random.default_rng(0).normal(size=(20, 4)) * [4, 2, 1, 0.3]
    P = pf.solve(problems.projector_problem(X, pf.knn_graph(X, 6), 300.0, codimension), tol=1e-8).x
    normals = np.linalg.svd(X).Vh[-codimension:]
    np.testing.assert_allclose(P, np.broadcast_to(normals.T @ normals, P.shape), atol=1e-3)


def test_projectors_separate_lines_in_space_without_a_direction():
    data = datasets.make_mixed_subspaces((1, 1, 1), 3, 30, noise=0.01)
    X = data.X[far := np.linalg.norm(data.X, axis=1) > 0.2]
    graph = pf.kernel_graph(X, pf.CosineKernel(8))
    assert not graph.components().any()
    problem = problems.projector_problem(X, graph, 1e-2, 2)
    assert (
        problems.clustering_error(data.labels[far], pf.fused_groups(problem, pf.solve(problem)))
        == 0
    )


@pytest.mark.parametrize(("size", "rank"), [(1, 1), (3, 0), (3, 1), (3, 3), (4, 2.5)])
def test_the_fantope_projection_is_the_nearest_point(size, rank):
    rng, P = np.random.default_rng(size), cp.Variable((size, size), symmetric=True)
    stack = np.array([rng.normal(size=(size, size)), 9 * np.eye(size), np.zeros((size, size))])
    projections = pf.Fantope(size, rank).prox(stack, 1.0)
    for given, projection in zip(stack, projections, strict=True):
        fantope = [P >> 0, P << np.eye(size), cp.trace(P) == rank]
        cp.Problem(cp.Minimize(cp.sum_squares(P - given)), fantope).solve(cp.CLARABEL)
        np.testing.assert_allclose(projection, P.value, atol=1e-3)


@pytest.mark.parametrize("shape", [(9, 5), (5, 9), (5, 5)])
@pytest.mark.parametrize("tau", [1e-12, 1e-5, 0.1, 2.0])
def test_the_nuclear_prox_shrinks_singular_values_of_any_size(shape, tau):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), False)
    values = np.array([1, 1e-2, 1e-4, 1e-9, 0])
    shrunk = pf.Nuclear(shape, centre=3.0).prox(3 + left * values @ right, tau)
    np.testing.assert_allclose(shrunk - 3, left * (values - tau).clip(0) @ right, 0, 1e-8)


def test_the_matrix_proxes_pass_the_public_check():
    pf.check_prox(pf.Fantope(3, 1), 18)
    pf.check_prox(pf.Nuclear((3, 4), 0.5, np.arange(12.0).reshape(3, 4)), 12)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: problems.projector_problem(np.eye(3), pf.chain_graph(3), 1, 3), "codimension"),
        (lambda: problems.projector_problem(np.eye(3), pf.chain_graph(4), 1), "4 nodes"),
        (lambda: problems.projector_problem(np.ones((3, 9999)), pf.chain_graph(3), 1), "limit"),
        (lambda: problems.sparse_representation_problem(np.eye(3), -1), "lam"),
        (lambda: problems.sparse_representation_problem(np.ones((200_000, 2)), 1), "N × N"),
        (lambda: problems.low_rank_representation_problem(np.zeros((3, 2)), 1), "all zero"),
        (lambda: problems.robust_pca_problem([[1.0, np.nan]]), "NaN"),
        (lambda: problems.robust_pca_problem(np.eye(3), np.ones(2)), "weights"),
        (lambda: pf.Problem((2, 3), terms=[pf.Term(pf.Nuclear((3, 2)))]), "shape"),
        (lambda: pf.Problem((2, 3), terms=[pf.Term(pf.Fantope(2, 1))]), "2 × 2"),
        (lambda: pf.Problem((2, 3), pf.Linear(np.ones((3, 2)))), "shape"),
        (lambda: pf.Fantope(2, 3), "rank"),
    ],
)
def test_bad_declarations_name_the_cause(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()
