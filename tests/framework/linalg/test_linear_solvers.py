import numpy as np
import pylops
import pytest
import scipy.sparse as sp

import proxfuse as pf
from proxfuse.linalg import multigrid
from proxfuse.linalg.fourier import Fourier
from proxfuse.linalg.ordering import Orderings
from proxfuse.linalg.systems import Systems, times


def fused_parts(n_nodes):
    """Row-wise regressions, with links whose weights span six decades, and one lone node."""
    rng = np.random.default_rng(0)
    edges = pf.knn_graph(rng.random((n_nodes - 1, 2)), 6).edges
    return [
        (pf.Rowwise(rng.normal(size=(n_nodes, 3))), np.ones(1)),
        (pf.Differences(pf.Graph(n_nodes, edges), 3), 10 ** rng.uniform(-3, 3, len(edges))),
    ]


@pytest.mark.parametrize("links_per_range", [100, 10**6])
def test_a_cycle_inverts_a_symmetric_matrix_just_above_the_true_one(monkeypatch, links_per_range):
    monkeypatch.setattr(multigrid, "_LINKS_PER_RANGE", links_per_range)
    gram = Systems(360).gram(fused_parts(120))
    gram.blocks[-1] += np.eye(3)
    cycle = multigrid.Multigrid(gram, Orderings(120, gram.pairs).band[0], lambda coarse: None)
    inverse = np.array([cycle(unit) for unit in np.eye(360)])
    root = np.linalg.cholesky(gram.to_dense(360))
    whitened = root.T @ inverse @ root
    assert np.allclose(whitened, whitened.T, atol=1e-7)
    values = np.linalg.eigvalsh(whitened)
    assert values[0] > 0.1
    assert values[-1] < 1 + 1e-6


def test_a_large_graph_is_not_factorised_and_its_residual_falls():
    parts, systems = fused_parts(6000), Systems(18_000)
    inverse, x = systems.exact(parts), np.zeros(18_000)
    assert systems.memory.supernodes is None
    assert systems.factorises
    right = times(parts, np.random.default_rng(1).normal(size=18_000))
    for _ in range(20):
        x += inverse(right - times(parts, x))
    assert np.linalg.norm(right - times(parts, x)) < 1e-4 * np.linalg.norm(right)


def parts_of(problem):
    return [(term.operator, np.ones(1)) for term in (*problem.loss.terms, *problem.terms)]


def contraction(parts, inverse, steps):
    """Return how far the iteration x ← x − M̃⁻¹Mx shrinks xᵀMx, checking that it never grows."""
    x = np.random.default_rng(0).normal(size=parts[0][0].shape[1])
    energies = [x @ times(parts, x)]
    for _ in range(steps):
        x -= inverse(times(parts, x))
        energies.append(x @ times(parts, x))
    assert (np.diff(energies) < 0).all()
    return energies[-1] / energies[0]


@pytest.mark.parametrize("has_hub", [False, True])
def test_a_shuffled_chain_is_a_band_and_a_hub_adds_no_fill(has_hub):
    rng = np.random.default_rng(0)
    nodes = rng.permutation(300)
    edges = np.c_[nodes[:-1], nodes[1:]]
    edges = np.r_[edges, np.c_[nodes[2:], np.full(298, nodes[0])]] if has_hub else edges
    parts = [
        (pf.Rowwise(rng.normal(size=(300, 2)), 2), np.ones(1)),
        (pf.Differences(pf.Graph(300, edges), 4), rng.random(len(edges))),
    ]
    systems = Systems(1200)
    assert contraction(parts, systems.factorised(parts), 1) < 1e-16
    assert (systems.memory.band is None) == has_hub
    assert systems.memory.orderings.band[1] <= 3


def test_unknowns_keep_their_own_solvers():
    rng = np.random.default_rng(0)
    fit = {"theta": pf.Rowwise(rng.normal(size=(2500, 3))), "beta": rng.normal(size=(2500, 2))}
    fusion = {"theta": pf.Differences(pf.knn_graph(rng.random((2500, 2)), 6))}
    problem = pf.Problem(
        {"beta": 2, "theta": (2500, 3)},
        pf.LeastSquares(fit, np.zeros(2500)),
        [pf.Term(pf.GroupL2(1.0), fusion)],
    )
    systems, parts = Systems(problem.size), parts_of(problem)
    assert contraction(parts, systems.exact(parts), 10) < 1e-6
    assert contraction(parts, systems.bound(parts), 10) < 1e-2
    assert systems.memory is None  # The joint matrix was never analysed.


def blurred(kernel, is_periodic=False):
    shape = 32, 40
    blur = pylops.signalprocessing.Convolve2D(shape, kernel, offset=(2, 2))
    if is_periodic:
        gains = np.fft.fft2(kernel, shape)
        forward, back = (
            lambda x, g=g: np.fft.ifft2(g * np.fft.fft2(x.reshape(shape))).real.ravel()
            for g in (gains, gains.conj())
        )
        blur = pylops.FunctionOperator(forward, back, 1280, 1280)
    penalty = None if is_periodic else pylops.Gradient(shape, kind="forward")
    return pf.Problem(shape, pf.LeastSquares(blur, np.zeros(shape)), [pf.Term(pf.L1(), penalty)])


@pytest.mark.parametrize(
    ("problem", "steps", "reached"),
    [
        (blurred(np.ones((5, 5)) / 25), 5, 1e-3),
        (blurred(np.tri(5) / 15), 5, 1e-3),
        (blurred(np.tri(5), is_periodic=True), 1, 1e-18),
    ],
)
def test_transforms_invert_convolutions(problem, steps, reached):
    parts = parts_of(problem)
    fourier = Fourier.of([operator for operator, _ in parts], problem.shape)
    assert contraction(parts, fourier.invert(parts), steps) < reached


def test_a_masked_blur_is_no_convolution():
    mask = sp.diags_array(1.0 * (np.random.default_rng(0).random(1280) < 0.5))
    problem = blurred(np.ones((5, 5))).with_terms(pf.Term(pf.L1(), mask))
    assert Fourier.of([operator for operator, _ in parts_of(problem)], problem.shape) is None
