"""Spectral partitions of graphs with many components, whose leading eigenvalues are tied."""

import numpy as np
from scipy import linalg, sparse

from proxfuse.problems import clustering_error
from proxfuse.problems.clustering.spectral import spectral_embedding, spectral_partition


def test_the_vectors_are_found_when_lapack_gives_up_on_a_subset(monkeypatch):
    """Which tied matrices it gives up on depends on rounding, so the failure is simulated."""
    weights = linalg.block_diag(np.ones((2, 2)), np.ones((3, 3)))
    monkeypatch.setattr(linalg, "eigh", lambda matrix, **_: (np.empty(0), matrix[:, :0]))
    values, vectors = spectral_embedding(weights, 2)
    np.testing.assert_allclose(values, [1.0, 1.0], strict=True)
    np.testing.assert_allclose(vectors @ vectors.T, weights / weights.sum(axis=0), atol=1e-12)


def test_the_sparse_solver_finds_every_component():
    labels = spectral_partition(sparse.block_diag([np.ones((100, 100))] * 8, format="csr"), 8)
    assert clustering_error(np.arange(8).repeat(100), labels) == 0
