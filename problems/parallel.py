"""Spreading an estimator's work: jobs through joblib, and Dask arrays chunk by chunk."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import wraps
from threading import Lock
from typing import Any, TypeVar, cast

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from proxfuse import single_threaded

Item = TypeVar("Item")
Value = TypeVar("Value")
Method = TypeVar("Method", bound=Callable[..., Any])


class _OneBlasThread:
    """Holds BLAS to one thread for as long as any thread is inside.

    The searches alternate between NumPy's and SciPy's BLAS on small matrices. Each has a pool whose
    idle threads spin, which doubles the time, and their sums depend on the number of threads.
    """

    def __init__(self) -> None:
        self.lock, self.holders = Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            if not self.holders:
                pools = ThreadpoolController().select(user_api="blas").lib_controllers
                self.found = [(pool, pool.num_threads) for pool in pools]
                for pool in pools:
                    _resize(pool, 1)
            self.holders += 1

    def __exit__(self, *exception: object) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                for pool, n_threads in self.found:
                    if pool.num_threads == 1:  # Otherwise the user has set a limit meanwhile.
                        _resize(pool, n_threads)


def _resize(pool: Any, n_threads: int) -> None:
    """Set the size of a pool without claiming it for this thread.

    Recent versions of threadpoolctl give OpenBLAS to the first thread that limits it, and ignore
    the others. Here the last thread to leave must undo what the first to enter did.
    """
    getattr(pool, "_real_set_num_threads", pool.set_num_threads)(n_threads)


one_blas_thread = _OneBlasThread()


def run_jobs(
    job: Callable[[Item], Value], items: Iterable[Item], n_jobs: int | None
) -> list[Value]:
    """Return ``[job(item) for item in items]``, computed by joblib's active backend.

    Threads are preferred, as the kernels release the GIL. Each job keeps to one core.
    """
    if effective_n_jobs(n_jobs) == 1:
        return [job(item) for item in items]
    with one_blas_thread:
        jobs = (delayed(_on_one_core)(job, item) for item in items)
        return list(Parallel(n_jobs, prefer="threads")(jobs))


def _on_one_core(job: Callable[[Item], Value], item: Item) -> Value:
    with single_threaded():
        return job(item)


@contextmanager
def without_openmp() -> Iterator[None]:
    """Keep scikit-learn's OpenMP on one thread, since with more it hangs in a forked worker.

    Its routines also limit BLAS, and would restore a limit that an overlapping fit had set.
    """
    with one_blas_thread, ThreadpoolController().select(user_api="openmp").limit(limits=1):
        yield


def accepts_dask(method: Method) -> Method:
    """Let a fitted model's row-by-row ``method(X)`` map lazily over the chunks of a Dask array."""

    @wraps(method)
    def dispatch(model: Any, X: Any) -> Any:
        if not hasattr(X, "map_blocks"):
            return method(model, X)
        model, rows = copy(model), X.rechunk({1: -1})  # A later fit must not change the result.
        sample = np.asarray(method(model, np.ones((1, X.shape[1]), X.dtype)))
        return rows.map_blocks(
            lambda chunk: np.asarray(method(model, chunk)) if len(chunk) else sample[:0],
            chunks=(rows.chunks[0], *sample.shape[1:]),
            drop_axis=[1] if sample.ndim == 1 else [],
            meta=sample[:0],
        )

    return cast(Method, dispatch)
