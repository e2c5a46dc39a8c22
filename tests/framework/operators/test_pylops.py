"""Other libraries' operators give the right answer in our engines or are refused."""

import cvxpy as cp
import numpy as np
import pylops
import pytest
import scipy.sparse as sp
from oracle import ENGINES, Case
from pylops.signalprocessing import DCT, Convolve1D
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import proxfuse as pf
from proxfuse.operators.foreign import as_operator

RNG = np.random.default_rng(0)
SHAPE, SIZE = (6, 4), 24
MATRIX = RNG.normal(size=(10, SIZE))

OPERATORS = {
    "Identity": pylops.Identity(SIZE),
    "MatrixMult": pylops.MatrixMult(MATRIX),
    "MatrixMult on columns": pylops.MatrixMult(MATRIX[:, :6], otherdims=(4,)),
    "scaled adjoint": 2 * pylops.MatrixMult(MATRIX.T).H,
    "Diagonal": pylops.Diagonal(MATRIX[0]),
    "Restriction": pylops.Restriction(SIZE, [1, 5, 6]),
    "FirstDerivative": pylops.FirstDerivative(SHAPE, axis=0, kind="forward"),
    "centred FirstDerivative": pylops.FirstDerivative(SHAPE, axis=1),
    "SecondDerivative": pylops.SecondDerivative(SIZE),
    "Gradient": pylops.Gradient(SHAPE, kind="forward"),
    "Laplacian": pylops.Laplacian(SHAPE),
    "Sum": pylops.Sum(SHAPE, axis=1),
    "Convolve1D": Convolve1D(SIZE, np.array([1.0, -2.0, 0.5]), offset=1),
    "DCT": DCT(SHAPE),
    "VStack": pylops.VStack([pylops.Identity(SIZE), pylops.MatrixMult(MATRIX)]),
    "SciPy operator": aslinearoperator(MATRIX),
    "dense": MATRIX,
    "sparse": sp.csr_matrix(MATRIX * (MATRIX > 0.5)),
}


def dense(operator):
    return aslinearoperator(operator) @ np.eye(operator.shape[1])


def denoising(operator, shape, penalty=0.5):
    x, y = cp.Variable(np.prod(shape)), np.random.default_rng(1).normal(size=shape)
    problem = pf.Problem(shape, pf.LeastSquares(None, y), [pf.Term(pf.L1(penalty), operator)])
    objective = cp.sum_squares(x - y.ravel()) + penalty * cp.norm1(dense(operator) @ x)
    return Case(problem, x, objective)


@pytest.mark.parametrize("name", OPERATORS)
def test_their_operator_gives_the_right_answer(name):
    case = denoising(OPERATORS[name], SHAPE)
    case.assert_solved_by(pf.solve(case.problem))


def test_an_operator_with_no_matrix_runs_on_its_products():
    case = denoising(DCT(260), (260,))
    assert case.problem.terms[0].operator.block_size == np.inf
    for engine in [*ENGINES, None]:
        case.assert_solved_by(pf.solve(case.problem, engine))
    with pytest.raises(pf.EngineMismatchError, match="PrimalDual"):
        pf.solve(case.problem, pf.ADMM(linear_solver="direct"))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_loss_may_have_no_matrix(engine):
    operator, y = DCT(260) * pylops.Diagonal(np.linspace(1, 3, 260)), RNG.normal(size=260)
    problem, x = pf.Problem(260, pf.LeastSquares(operator, y), [pf.Term(pf.L1())]), cp.Variable(260)
    case = Case(problem, x, cp.sum_squares(dense(operator) @ x - y) + cp.norm1(x))
    case.assert_solved_by(pf.solve(problem, engine))


@pytest.mark.parametrize(
    "operator",
    [
        pylops.Gradient((21, 15), kind="forward"),
        pylops.Laplacian((18, 20)),
        pylops.FirstDerivative((100, 3), axis=0, kind="forward"),
        pylops.Restriction(400, np.arange(0, 400, 7)),
        pylops.Zero(5, 300),
    ],
)
def test_the_matrix_of_a_stencil_is_recovered(operator):
    adapted = as_operator(operator, tuple(operator.dims)).operator
    assert adapted.block_size == 1
    np.testing.assert_allclose(dense(adapted), dense(operator), atol=1e-12)


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        (LinearOperator((SIZE, SIZE), np.cumsum, np.cumsum), "adjoint"),
        (LinearOperator((SIZE, SIZE), np.cumsum), "lacks rmatvec"),
        (LinearOperator((SIZE, SIZE), lambda x: x + 1, lambda y: y), "not linear"),
        (pylops.Identity(SIZE + 1), "shape"),
        (MATRIX * np.nan, "NaN"),
    ],
)
def test_a_faulty_operator_is_refused(operator, message):
    with pytest.raises(ValueError, match=message):
        pf.Problem(SHAPE, terms=[pf.Term(pf.L1(), operator)])


def test_checks_leave_the_global_random_state_alone():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    pf.check_operator(MATRIX)
    pf.check_prox(pf.L1())
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_small_columns_survive_beside_large_ones():
    matrix = np.zeros((2, 300))
    matrix[0, [0, 3]], matrix[1, 7] = [1e9, 1e-9], 1
    adapted = as_operator(aslinearoperator(matrix), (300,)).operator
    np.testing.assert_allclose(dense(adapted), matrix, rtol=1e-12)
