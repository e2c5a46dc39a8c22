"""Fits leave the thread limits of the process as they found them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from proxfuse.problems.parallel import one_blas_thread, without_openmp


def blas_threads():
    """Return the sizes of the BLAS pools, except of builds without threads, such as SCS's."""
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    return {pool["num_threads"] for pool in pools if pool.get("threading_layer") != "disabled"}


@pytest.mark.parametrize("first", [lambda: one_blas_thread, without_openmp])
@pytest.mark.parametrize("second", [lambda: one_blas_thread, without_openmp])
def test_overlapping_holders_restore_the_limits(first, second):
    with threadpool_limits(2), ThreadPoolExecutor(1) as worker, ExitStack() as later:
        before = threadpool_info()
        with first():
            worker.submit(later.enter_context, second()).result()
        assert blas_threads() == {1}
        worker.submit(later.close).result()
        assert threadpool_info() == before


@pytest.mark.parametrize("hold", [lambda: one_blas_thread, without_openmp])
def test_a_worker_thread_can_set_limits_afterwards(hold):
    def limited():
        with threadpool_limits(3, user_api="blas"):
            return blas_threads()

    with hold():
        pass
    with ThreadPoolExecutor(1) as worker:
        assert worker.submit(limited).result() == {3}
