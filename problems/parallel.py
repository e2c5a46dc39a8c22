"""Spreading an estimator's work: jobs through joblib, and Dask arrays chunk by chunk."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import wraps
from threading import Lock
from typing import Any, TypeVar, cast

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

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
                self.limits = threadpool_limits(1, user_api="blas")
            self.holders += 1

    def __exit__(self, *exception: object) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                self.limits.restore_original_limits()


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


def without_openmp() -> AbstractContextManager[object]:
    """Keep scikit-learn's OpenMP on one thread, since with more it hangs in a forked worker."""
    return cast(AbstractContextManager[object], threadpool_limits(1, user_api="openmp"))


def accepts_dask(method: Method) -> Method:
    """Let a fitted model's row-by-row ``method(X)`` map lazily over the chunks of a Dask array."""

    @wraps(method)
    def dispatch(model: Any, X: Any) -> Any:
        if not hasattr(X, "map_blocks"):
            return method(model, X)
        rows = X.rechunk({1: -1})
        sample = np.asarray(method(model, np.ones((1, X.shape[1]), X.dtype)))
        return rows.map_blocks(
            lambda chunk: np.asarray(method(model, chunk)) if len(chunk) else sample[:0],
            chunks=(rows.chunks[0], *sample.shape[1:]),
            drop_axis=[1] if sample.ndim == 1 else [],
            meta=sample[:0],
        )

    return cast(Method, dispatch)
