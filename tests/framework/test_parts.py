"""Our proxes, operators and linear solves against their definitions."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse

import proxfuse as pf
from proxfuse.linalg.systems import Systems
from proxfuse.operators.foreign import as_operator
from proxfuse.operators.identity import Identity

RNG = np.random.default_rng(0)
GRAPH = pf.knn_graph(RNG.normal(size=(60, 2)), 4)


@pytest.mark.parametrize("width", [1, 2, 4, 7])
@pytest.mark.parametrize(("kind", "p"), [(pf.GroupL1, 1), (pf.GroupL2, 2), (pf.GroupLinf, np.inf)])
def test_a_group_prox_is_the_minimiser(kind, p, width):
    given, weights, z = RNG.normal(size=(9, width)), RNG.uniform(0, 3, 9), cp.Variable((9, width))
    weights[0], given[1], given[2] = 0, 0, 1
    penalty = weights @ cp.norm(z, p, axis=1)
    cp.Problem(cp.Minimize(penalty + cp.sum_squares(z - given) / 1.4)).solve(cp.CLARABEL)
    np.testing.assert_allclose(
        kind(weights).prox(given.ravel(), tau=0.7), z.value.ravel(), atol=2e-4
    )
    assert kind(weights)(z.value) == pytest.approx(penalty.value)
    pf.check_prox(kind(weights), given.shape)


@pytest.mark.parametrize("function", [pf.Stiefel((4, 3)), pf.Nuclear((4, 3), 0.7, 1.0)])
def test_the_other_proxes_pass_the_public_check(function):
    pf.check_prox(function, 12)
    assert np.isfinite(function(function.prox(RNG.normal(size=12), 1.0)))


@pytest.mark.parametrize("kind", [pf.LeastSquares, pf.Huber, pf.Logistic])
@pytest.mark.parametrize("A", [pf.Rowwise(RNG.normal(size=(4, 3))), RNG.normal(size=(4, 12))])
def test_the_prox_of_a_loss_is_stationary(kind, A):
    loss, x = kind(A, [0, 1, 1, 0]), RNG.normal(size=12)
    z = loss.prox(x, 0.7)
    np.testing.assert_allclose(x - z, 0.7 * loss.grad(z), atol=1e-5)


def test_the_stiefel_projection_is_the_polar_factor():
    given = RNG.normal(size=(5, 3))
    np.testing.assert_allclose(pf.Stiefel((5, 3)).prox(given, 1.0), scipy.linalg.polar(given)[0])


@pytest.mark.parametrize("width", [1, 3, 6])
def test_operators_match_their_formulas(width):
    x, regressors = RNG.normal(size=(60, width, 2)), RNG.normal(size=(60, width))
    differences, rowwise = pf.Differences(GRAPH, 2 * width), pf.Rowwise(regressors, 2)
    first, second = GRAPH.edges.T
    np.testing.assert_allclose(differences @ x.ravel(), (x[first] - x[second]).ravel())
    np.testing.assert_allclose(rowwise @ x.ravel(), np.einsum("nd,ndm->nm", regressors, x).ravel())
    pf.check_operator(differences)
    pf.check_operator(rowwise)


@pytest.mark.parametrize("density", [0.0, 0.1, 1.0])
def test_the_gram_matrix_of_a_sparse_operator(density):
    matrix, weights = scipy.sparse.random(15, 9, density, random_state=0), RNG.random(15)
    expected = matrix.T @ np.diag(weights) @ matrix
    np.testing.assert_allclose(
        as_operator(matrix, (9,)).operator.gram(weights).to_sparse(9).toarray(), expected
    )


def system(width, n_outputs):
    operators = [
        pf.Rowwise(RNG.normal(size=(60, width)), n_outputs),
        pf.Differences(GRAPH, width * n_outputs),
        Identity((60, width, n_outputs)),
    ]
    parts = [(operator, RNG.uniform(0.1, 2, operator.dimsd[0])) for operator in operators]
    units = np.eye(60 * width * n_outputs)
    return parts, sum(np.array([op.gram_times(w, unit) for unit in units]) for op, w in parts)


@pytest.mark.parametrize(("width", "n_outputs"), [(1, 1), (1, 3), (3, 1), (2, 2), (9, 1)])
def test_the_factorisation_inverts_the_matrix_and_the_bound_is_above_it(width, n_outputs):
    parts, matrix = system(width, n_outputs)
    systems, units = Systems(len(matrix)), np.eye(len(matrix))
    exact, bound = systems.factorised(parts), systems.bound(parts)
    np.testing.assert_allclose([exact(row) for row in matrix], units, atol=1e-9)
    excess = np.linalg.inv([bound(unit) for unit in units]) - matrix
    assert np.linalg.eigvalsh(excess)[0] > -1e-9


def test_solves_keep_to_the_equations():
    parts, matrix = system(3, 1)
    right, normal = RNG.normal(size=180), RNG.normal(size=3)
    basis = np.kron(np.eye(60), scipy.linalg.null_space([normal]))
    expected = basis @ np.linalg.solve(basis.T @ matrix @ basis, basis.T @ right)
    inverse = Systems(180, pf.AffineSet(normal, 1.0)).factorised(parts)
    np.testing.assert_allclose(inverse(right), expected, atol=1e-9)
