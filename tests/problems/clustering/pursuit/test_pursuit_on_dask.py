"""SubspacePursuit and RobustPCA, fitted to Dask data that is larger than their sample."""

import numpy as np
import pandas as pd
import pytest

from proxfuse.problems import (
    RobustPCA,
    SubspacePursuit,
    chunked,
    clustering_error,
    load_model,
    save_model,
    subspace_error,
)
from proxfuse.problems.datasets import make_corrupted_subspaces

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(chunked, "_SAMPLE_ROWS", (300, 300))


@pytest.mark.parametrize("affine", [False, True])
def test_the_accuracy_comes_from_all_the_rows(affine):
    data = make_corrupted_subspaces(6000, 20, 2, 2, noise=0.01, missing=0.02, affine=affine)
    model = SubspacePursuit(2, 2, affine=affine, n_init=1)
    in_memory = subspace_error(data.bases, model.fit(data.X).bases_)
    model.fit(da.from_array(data.X, chunks=(2500, 7)))
    assert subspace_error(data.bases, model.bases_) < 1.3 * in_memory
    assert clustering_error(data.labels, model.labels_.compute()) < 0.005
    assert np.nanstd(model.clean_.compute() - data.clean) < 0.012


def test_a_rare_subspace_in_a_frame_and_its_saved_model(tmp_path):
    data = make_corrupted_subspaces(18_000, 20, 3, 2, corrupted=0.02)
    kept = (data.labels != 2) | (np.arange(18_000) < 60)
    table = pd.DataFrame(data.X[kept]).add_prefix("x")
    model = SubspacePursuit(3, 2).fit(dd.from_pandas(table, npartitions=3))
    assert subspace_error(data.bases, model.bases_) < 1e-9
    assert list(model.feature_names_in_) == list(table)
    np.testing.assert_allclose(model.errors_.compute(), data.errors[kept], atol=1e-5)
    save_model(model, tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    np.testing.assert_allclose(loaded.clean(table[:50]), data.clean[kept][:50], atol=1e-5)
    with pytest.raises(AttributeError, match=r"fitted to Dask data.*Call clean\(X\)"):
        _ = loaded.clean_


def test_robust_pca():
    data = make_corrupted_subspaces(6000, 30, 1, 2, noise=0.01, affine=True)
    on_sample = RobustPCA(2, affine=True).fit(data.X[:300])
    model = RobustPCA(2, affine=True).fit(da.from_array(data.X, chunks=2000))
    errors = [subspace_error(data.bases, [fit.components_.T]) for fit in (model, on_sample)]
    assert errors[0] < errors[1] / 10
    low_rank = model.low_rank_.compute()
    assert np.std(low_rank - data.clean) < 0.005
    np.testing.assert_allclose(low_rank + model.errors_.compute(), data.X, atol=1e-3)


def test_a_bad_row_outside_the_sample_names_its_chunk():
    X = make_corrupted_subspaces(3000, 10, 1, 1).X
    X[2500] = np.nan
    with pytest.raises(ValueError, match=r"chunk 2 .* row 500"):
        SubspacePursuit(1, 1).fit(da.from_array(X, chunks=1000))
