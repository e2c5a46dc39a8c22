"""The estimators besides SubspaceClustering in scikit-learn's ecosystem, and on hard input."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from proxfuse import problems
from proxfuse.problems import clustering_error, datasets, load_model, save_model

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SUBSPACES = datasets.make_mixed_subspaces((2, 2), 8, 25, noise=0.002).X
BLOBS = np.random.default_rng(0).normal(np.repeat([[0, 0], [9, 3]], 20, axis=0))
EXAMPLES = {
    "sparse": (problems.SparseSubspaceClustering(), SUBSPACES),
    "low rank": (problems.LowRankRepresentation(), SUBSPACES),
    "gpca": (problems.GPCA(), SUBSPACES),
    "robust pca": (problems.RobustPCA(), datasets.make_corrupted_subspaces(50, 30, 1, 2).X),
    "convex": (problems.ConvexClustering(), BLOBS),
    "surface": (
        problems.SurfaceClustering(kind="sphere"),
        datasets.make_crossing_circles(2, 30, noise=0.005).X,
    ),
}
every_method = pytest.mark.parametrize("name", EXAMPLES)


def fit(name, X=None):
    estimator, example = EXAMPLES[name]
    return clone(estimator).fit(example if X is None else X)


fitted = cache(fit)


def apply(model, X):
    return model.predict(X) if hasattr(model, "predict") else model.transform(X)


def assert_same_answer(model, expected, unit=1, rows=slice(None)):
    if hasattr(model, "labels_"):
        assert clustering_error(expected.labels_[rows], model.labels_) == 0
    else:
        np.testing.assert_allclose(model.errors_ / unit, expected.errors_[rows], atol=2e-3)


def does_not_apply(estimator):
    blobs = {"check_clustering": "Round blobs lie on no union of subspaces."}
    return blobs if isinstance(estimator, problems.GPCA) else {}


@parametrize_with_checks(
    [estimator for estimator, _ in EXAMPLES.values()], expected_failed_checks=does_not_apply
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_pipeline_search_and_column_names():
    data = datasets.make_mixed_subspaces((2, 2, 2), n_per_subspace=30, noise=0)
    table = pd.DataFrame(data.X).add_prefix("x")
    pipeline = make_pipeline(MaxAbsScaler(), problems.LowRankRepresentation())
    grid = {"lowrankrepresentation__n_clusters": [2, 3]}
    search = GridSearchCV(pipeline, grid, scoring="adjusted_rand_score", cv=2)
    assert search.fit(table, data.labels).best_score_ == 1
    scores = problems.RobustPCA(2).set_output(transform="pandas").fit_transform(table.iloc[:15, :5])
    assert list(scores) == ["robustpca0", "robustpca1"]


@every_method
def test_a_saved_model_answers_identically(name, tmp_path):
    model, X = fitted(name), EXAMPLES[name][1]
    save_model(model, tmp_path / "model.json")
    np.testing.assert_array_equal(apply(load_model(tmp_path / "model.json"), X), apply(model, X))


@every_method
def test_dask_arrays_go_chunk_by_chunk(name):
    model, X = fitted(name), EXAMPLES[name][1]
    lazy = apply(model, pytest.importorskip("dask.array").from_array(X, chunks=(17, 1)))
    np.testing.assert_allclose(lazy.compute(), apply(model, X), atol=1e-12)


@every_method
@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_units_and_row_order_do_not_matter(name, unit):
    X = EXAMPLES[name][1]
    rows = np.random.default_rng(0).permutation(len(X))
    model = fit(name, unit * X[rows])
    assert_same_answer(model, fitted(name), unit, rows)
    assert np.isfinite(apply(model, unit * X)).all()


@pytest.mark.parametrize("name", ["convex", "surface"])
def test_a_large_common_offset(name):
    assert_same_answer(fit(name, EXAMPLES[name][1] + 1e9), fitted(name))


@every_method
def test_integers_float32_and_read_only_strided_arrays(name):
    whole = np.asfortranarray(np.rint(1e5 * EXAMPLES[name][1]).astype(int).repeat(2, 1))[:, ::2]
    whole.flags.writeable = False
    assert_same_answer(fit(name, whole), fitted(name), 1e5)
    assert_same_answer(fit(name, (1e25 * EXAMPLES[name][1]).astype(np.float32)), fitted(name), 1e25)


DEGENERATE = {
    "empty": lambda X: X[:0],
    "one row": lambda X: X[:1],
    "two rows": lambda X: X[:2],
    "one column": lambda X: X[:, :1],
    "constant column": lambda X: np.column_stack([X, np.ones(len(X))]),
    "twin columns": lambda X: np.hstack([X, X]),
    "twin rows": lambda X: np.vstack([X, X]),
    "all rows equal": lambda X: np.tile(X[0], (30, 1)),
    "two distinct rows": lambda X: np.tile(X[:2], (20, 1)),
    "all zero": lambda X: 0 * X,
    "zero rows": lambda X: np.vstack([X, 0 * X[:10]]),
    "mostly zero rows": lambda X: np.vstack([X, 0 * X, 0 * X]),
    "wide": lambda X: np.tile(X[:12], 20),
    "one line": lambda X: np.outer(X[:, 0], X[0]),
}
REFUSED = {
    "empty": (EXAMPLES, "0 sample"),
    "one row": (EXAMPLES, "1 sample|n_samples=1"),
    "two rows": (["sparse", "low rank", "gpca", "surface"], "n_samples=2"),
    "one column": (["sparse", "low rank", "gpca", "robust pca", "surface"], "1 feature|features=1"),
    "all rows equal": (["sparse", "low rank", "gpca", "surface"], "equal|distinct"),
    "two distinct rows": (["sparse", "low rank", "gpca"], "distinct"),
    "all zero": (["sparse", "low rank", "gpca", "surface"], "zero|equal"),
    "wide": (["surface"], "at most 10"),
}


@every_method
@pytest.mark.parametrize("flaw", DEGENERATE)
def test_degenerate_data_gets_a_finite_answer_or_its_cause(name, flaw):
    X = DEGENERATE[flaw](EXAMPLES[name][1])
    refusers, cause = REFUSED.get(flaw, ((), ""))
    if name in refusers:
        with pytest.raises(ValueError, match=cause):
            fit(name, X)
        return
    model = fit(name, X)
    arrays = [value for value in vars(model).values() if isinstance(value, np.ndarray | float)]
    assert all(np.isfinite(array).all() for array in [apply(model, X), *arrays])
    if flaw in ("twin columns", "zero rows") and name in ("sparse", "low rank", "gpca"):
        assert clustering_error(fitted(name).labels_, model.labels_[: len(SUBSPACES)]) == 0
    if flaw == "twin rows" and hasattr(model, "labels_"):
        assert clustering_error(np.tile(fitted(name).labels_, 2), model.labels_) == 0


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (problems.SparseSubspaceClustering(60), "n_samples=50"),
        (problems.SparseSubspaceClustering(lam=2.0), "no sample uses another"),
        (problems.SparseSubspaceClustering(lam=-1.0), "positive"),
        (problems.SparseSubspaceClustering(max_samples=200_000), "max_samples"),
        (problems.LowRankRepresentation(lam=1e-6), "Raise it"),
        (problems.LowRankRepresentation(dim=8), "dim must be below"),
        (problems.GPCA(6, dim=5), "462 coefficients"),
        (problems.RobustPCA(8), "n_features=8"),
        (problems.RobustPCA(lam=0), "positive"),
        (problems.ConvexClustering(60), "50 distinct"),
        (problems.ConvexClustering(2, lam=1.0), "not both"),
        (problems.ConvexClustering(graph=np.ones((3, 3))), "3 nodes"),
        (problems.SurfaceClustering(kind="torus"), "kind"),
        (problems.SurfaceClustering(60), "n_samples=50"),
    ],
)
def test_impossible_requests_name_the_cause(estimator, cause):
    with pytest.raises(ValueError, match=cause):
        estimator.fit(SUBSPACES)


def test_robust_pca_refuses_a_matrix_too_large_for_memory():
    with pytest.raises(ValueError, match="SubspacePursuit"):
        problems.RobustPCA().fit(np.broadcast_to(np.float32(1), (5000, 4001)))
