import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import proxfuse as pf
from proxfuse.problems import pwa_problem


def large_solve(_=None):
    """Large enough that every kernel is cut into chunks."""
    X = np.random.default_rng(0).normal(size=(30_000, 2))
    problem = pwa_problem(X, np.abs(X[:, 0]), pf.knn_graph(X, 8), 0.1)
    return pf.solve(problem, pf.PrimalDual(), callback=lambda n_iter, _: n_iter == 10).x


@pytest.fixture(scope="module")
def expected():
    with pf.single_threaded(), threadpool_limits(1):
        return large_solve()


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)


def test_results_do_not_depend_on_threads_or_on_concurrent_calls(expected):
    with ThreadPoolExecutor(2) as pool:
        for x in pool.map(large_solve, range(2)):
            np.testing.assert_array_equal(x, expected)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_gets_its_own_pool(expected):
    large_solve()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(large_solve).get(timeout=60), expected)


LATE_AND_UNCOMPILED = """
import threading
import numpy as np
import proxfuse as pf

def work():
    threading.main_thread().join()
    sizes = pf.in_chunks(lambda start, stop: stop - start, 1000, cost=10_000)
    graph = pf.knn_graph(np.random.default_rng(0).normal(size=(12, 2)), 3)
    loss = pf.Logistic(pf.Rowwise(np.ones((12, 2))), np.arange(12) % 2)
    for norm in (pf.L1, pf.GroupL2, pf.GroupLinf):
        problem = pf.Problem((12, 2), loss, [pf.Term(norm(0.5), pf.Differences(graph))])
        assert pf.solve(problem, tol=1e-2).converged
    print(len(sizes) > 1, sum(sizes))

threading.Thread(target=work).start()
"""


def test_kernels_run_without_the_compiler_in_a_thread_that_outlives_the_main_one():
    settings = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_NUM_THREADS": "2"}
    command = [sys.executable, "-c", LATE_AND_UNCOMPILED]
    done = subprocess.run(command, env=settings, capture_output=True, text=True, timeout=120)
    assert done.stdout == "True 1000\n", done.stderr
