import numpy as np
import pytest

from proxfuse.problems.datasets import make_corrupted_subspaces


def test_the_parts_are_as_requested():
    data = make_corrupted_subspaces(100, 10, 2, [1, 3], corrupted=0.1, missing=7, affine=True)
    assert np.count_nonzero(data.errors) == 100
    assert np.isnan(data.X).sum() == 7
    assert np.nanmax(np.abs(data.X - data.clean - data.errors)) < 1e-14
    for label, dim in enumerate([1, 3]):
        rows, basis = data.clean[data.labels == label] - data.offsets[label], data.bases[label]
        assert (len(rows), np.linalg.matrix_rank(rows)) == (50, dim)
        np.testing.assert_allclose(rows @ basis @ basis.T, rows, atol=1e-14)


@pytest.mark.parametrize("bad", [{"dim": 31}, {"dim": [1, 2]}, {"corrupted": 1.5}, {"missing": -1}])
def test_impossible_requests_are_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        make_corrupted_subspaces(**bad)
