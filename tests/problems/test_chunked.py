"""The sampling, the sums and the lazy results of fits to Dask data, on a least-squares line."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin

from proxfuse.problems import chunked
from proxfuse.problems.parallel import PerSample, accepts_dask, snapshot

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

X = np.random.default_rng(0).normal(size=(3000, 2))
Y = X @ [1.0, -2.0] + np.random.default_rng(1).normal(size=3000) + 100 * (np.arange(3000) > 2990)
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y})


class Line(RegressorMixin, BaseEstimator):
    fitted_ = PerSample("predict")

    @chunked.fits_dask
    def fit(self, X, y):
        self.sample_ = y
        self.coef_ = np.linalg.lstsq(X, y)[0]
        self.fitted_ = self.predict(X)
        return self

    @accepts_dask
    def predict(self, X):
        return np.asarray(X) @ self.coef_

    def _statistics(self, X, y):
        return np.asarray(X).T @ np.asarray(X), np.asarray(X).T @ y

    def _update(self, statistics):
        self.coef_ = np.linalg.solve(*statistics)

    def _unexplained(self, X, y):
        return np.abs(y - self.predict(X)) > 50


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(chunked, "_SAMPLE_ROWS", (200, 200))


def frames():
    table = dd.from_pandas(TABLE, npartitions=4)
    return table[["a", "b"]], table["y"]


def unknown_lengths():
    rows = da.from_array(np.vstack([np.full((500, 3), np.nan), TABLE]), chunks=(400, 3))
    rows = rows[~da.isnan(rows[:, 0])]
    return rows[:, :2], rows[:, 2]


@pytest.mark.parametrize(
    "data",
    [
        lambda: (da.from_array(X, chunks=(700, 1)), da.from_array(Y, chunks=1100)),
        lambda: (da.from_array(X, chunks=((0, 2999, 1), 2)), Y),
        frames,
        unknown_lengths,
    ],
    ids=["other chunks", "empty chunk", "frame", "unknown lengths"],
)
def test_every_row_counts_once_and_rare_rows_reach_the_search(data):
    model = Line().fit(*data())
    np.testing.assert_allclose(model.coef_, np.linalg.lstsq(X, Y)[0])
    assert np.sum(model.sample_ > 50) == 9
    assert len(np.unique(model.sample_)) == len(model.sample_) < 250
    np.testing.assert_allclose(model.fitted_.compute(), X @ model.coef_)


def test_lazy_results_keep_their_fit():
    model = Line().fit(*frames())
    lazy, expected, light = model.fitted_, X @ model.coef_, snapshot(model)
    assert isinstance(model.fit(X, -Y).fitted_, np.ndarray)
    np.testing.assert_allclose(lazy.compute(), expected)
    with pytest.raises(AttributeError, match=r"Call predict\(X\)"):
        _ = light.fitted_


@pytest.mark.parametrize(
    ("rows", "y", "message"),
    [(X, Y[:-1], "y has 2,999"), (X[:0], Y[:0], "no rows"), (Y, Y, "samples in rows")],
)
def test_bad_tables(rows, y, message):
    with pytest.raises(ValueError, match=message):
        Line().fit(da.from_array(rows), y)
