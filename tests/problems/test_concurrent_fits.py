"""Every estimator gives the same answer in concurrent threads and in forked workers."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from proxfuse import problems
from proxfuse.problems import datasets

WIDE = datasets.make_mixed_subspaces((1, 2), 20, 60).X
MODES = datasets.make_three_modes(300)
GIVEN = {"n_clusters": 2, "dim": 2}
FITS = [
    (problems.SubspaceClustering(), (WIDE,)),
    (problems.SubspacePursuit(**GIVEN), (WIDE,)),
    (problems.KSubspaces(**GIVEN), (WIDE,)),
    (problems.GPCA(**GIVEN), (WIDE,)),
    (problems.SparseSubspaceClustering(**GIVEN), (WIDE[::2],)),
    (problems.LowRankRepresentation(**GIVEN), (WIDE,)),
    (problems.ConvexClustering(2), (WIDE,)),
    (problems.RobustPCA(), (WIDE,)),
    (problems.SurfaceClustering(kind="sphere"), (datasets.make_crossing_circles(2, 40).X,)),
    (problems.PWARegressor(), (MODES.X, MODES.y)),
    (problems.PWARegressor(init="kmeans"), (MODES.X, MODES.y)),
    (problems.SegmentedRegression(), (MODES.X, MODES.y)),
    (problems.PWARX(1, 1, kind="continuous"), (MODES.u[:100], MODES.output[:100])),
]


def answer(index):
    template, data = FITS[index]
    model = type(template)(**template.get_params()).fit(*data)
    method = getattr(model, "predict", None) or model.transform
    return method(*data) if isinstance(model, problems.PWARX) else method(data[0])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.parametrize("index", range(len(FITS)), ids=[repr(model) for model, _ in FITS])
def test_threads_and_a_forked_worker_agree(index):
    with threadpool_limits(2, user_api="blas"), ThreadPoolExecutor(2) as threads:
        before = threadpool_info()
        answers = list(threads.map(answer, [index, index]))
        assert all(pool in threadpool_info() for pool in before)
    expected = answer(index)  # On this thread, so that the child inherits any pool it started.
    with multiprocessing.get_context("fork").Pool(1) as workers:
        answers.append(workers.apply_async(answer, [index]).get(timeout=60))
    for other in answers:
        np.testing.assert_allclose(other, expected, rtol=1e-6, atol=1e-8)
