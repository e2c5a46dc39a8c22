import numpy as np
import pytest

import proxfuse as pf
from proxfuse.linalg import multigrid
from proxfuse.linalg.ordering import Orderings
from proxfuse.linalg.systems import Systems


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

    def times(v):
        return sum(operator.gram_times(weights, v) for operator, weights in parts)

    right = times(np.random.default_rng(1).normal(size=18_000))
    for _ in range(20):
        x += inverse(right - times(x))
    assert np.linalg.norm(right - times(x)) < 1e-4 * np.linalg.norm(right)
