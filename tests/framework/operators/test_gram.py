import numpy as np
import pytest
import scipy.sparse as sp

from proxfuse.operators.gram import Gram


def random_gram(rng, n_nodes, size):
    """Return a Gram matrix and the same matrix written out."""
    roots = rng.normal(size=(n_nodes, size, size))
    pairs = np.argwhere(np.triu(rng.random((n_nodes, n_nodes)) < 0.5, 1)).astype(np.int32)
    gram = Gram(roots @ roots.mT, pairs, rng.normal(size=len(pairs)))
    between = sp.coo_array((gram.couplings, pairs.T), shape=(n_nodes, n_nodes)).toarray()
    return gram, sp.block_diag(gram.blocks).toarray() + np.kron(between + between.T, np.eye(size))


@pytest.mark.parametrize("first", [(1, 1), (1, 12), (4, 3), (4, 1), (6, 2)])
@pytest.mark.parametrize("second", [(1, 4), (4, 1), (12, 1), (3, 2)])
def test_sums_and_slices_of_any_two_layouts(first, second):
    rng = np.random.default_rng(0)
    (a, dense_a), (b, dense_b) = random_gram(rng, *first), random_gram(rng, *second)
    expected = sum(np.kron(m, np.eye(24 // len(m))) for m in (dense_a, dense_b))
    assert np.allclose((a + b).to_dense(24), expected)
    assert np.allclose(
        (a + b).placed(slice(2, 26), 27).to_sparse(27).toarray(), np.pad(expected, (2, 1))
    )


def test_the_pairs_of_a_sparse_product_do_not_depend_on_its_weights():
    rng = np.random.default_rng(0)
    matrix, weights = sp.random_array((30, 12), density=0.2, rng=rng).tocsr(), rng.random(30)
    gram, zero = (Gram.of_rows(matrix, matrix.T.tocsr(), w) for w in (weights, 0 * weights))
    assert np.allclose(gram.to_dense(12), matrix.T @ (weights[:, None] * matrix.toarray()))
    assert np.array_equal(gram.pairs, zero.pairs)
