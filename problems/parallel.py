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
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from proxfuse import Array, single_threaded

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


def is_dask(X: object) -> bool:
    """Whether ``X`` is a Dask array or data frame."""
    return hasattr(X, "to_delayed")


def accepts_dask(method: Method) -> Method:
    """Let a fitted model's row-by-row ``method(X)`` map lazily over a Dask array or data frame.

    The result is a Dask array with the same chunks of rows.
    """

    @wraps(method)
    def dispatch(model: Any, X: Any) -> Any:
        if not is_dask(X):
            return method(model, X)
        model, ones = snapshot(model), np.ones((1, X.shape[1]))

        def apply(chunk: Any) -> Array:
            return np.asarray(method(model, chunk)) if len(chunk) else empty

        if hasattr(X, "map_partitions"):
            import pandas as pd

            empty: Array = apply(pd.DataFrame(ones, columns=X.columns).astype(X.dtypes))[:0]
            return X.map_partitions(apply, meta=empty, enforce_metadata=False)
        rows, empty = X.rechunk({1: -1}), apply(ones.astype(X.dtype))[:0]
        chunks, dropped = (rows.chunks[0], *empty.shape[1:]), [1] if empty.ndim == 1 else []
        return rows.map_blocks(apply, chunks=chunks, drop_axis=dropped, meta=empty)

    return cast(Method, dispatch)


class PerSample:
    """Declares a fitted attribute with a row for each sample: ``labels_ = PerSample("predict")``.

    A fit in memory assigns the attribute as usual. After a fit to Dask data, reading it applies
    the named method to that data, lazily.
    """

    def __init__(self, method: str) -> None:
        self.method = method

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None:
            return self
        if hasattr(model, "_lazy_data"):
            return getattr(model, self.method)(model._lazy_data)
        check_is_fitted(model)
        raise AttributeError(
            f"{self.name} is not stored: this model was fitted to Dask data, and a saved model "
            f"omits the results that have a row for each sample. Call {self.method}(X) on the data."
        )


def snapshot(model: Any) -> Any:
    """Copy a fitted model without its per-sample results, to be sent to workers.

    Later fits of the original do not change the copy.
    """
    light = copy(model)
    drop_per_sample(light)
    return light


def drop_per_sample(model: Any) -> None:
    """Remove a model's `PerSample` results, stored or lazy."""
    for name in list(vars(model)):
        if name == "_lazy_data" or isinstance(getattr(type(model), name, None), PerSample):
            delattr(model, name)
