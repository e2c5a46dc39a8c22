"""Compiled kernels, and the thread pool that runs them over chunks of rows.

Numba's own ``parallel=True`` is avoided: its OpenMP layer kills a forked child, and its workqueue
layer aborts when two threads call at once.
"""

import os
from collections.abc import Callable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from itertools import pairwise
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")

# Handing a chunk to another thread costs about as much as this many floating-point operations.
_CHUNK_COST = 400_000
_MAX_CHUNKS = 64
_MAX_UNROLLED = 8
# Every fast-math licence except those that assume there is no NaN or infinity.
_VECTORISE = {"reassoc", "contract", "nsz", "arcp"}

_serial = ContextVar("serial", default=False)


def compiled(function: Function) -> Function:
    """Compile a function with Numba: vectorised, free of the GIL and cached on disk.

    Examples
    --------
    >>> compiled(lambda a, b: a + b)(1, 2)
    3
    """
    kernel = numba.njit(nogil=True, fastmath=_VECTORISE, error_model="numpy")(function)
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):  # No folder is writable, so each process compiles afresh.
            kernel.enable_caching()
    return cast(Function, kernel)


@cache
def unrolled(width: int) -> Sized:
    """Return an object of length ``width``, which kernels loop over the entries of a row with.

    A tuple's length is part of its Numba type, so narrow rows get their own unrolled code. Wider
    rows share one version, which keeps compilation short.

    Examples
    --------
    >>> len(unrolled(3)), len(unrolled(30))
    (3, 30)
    """
    return (0,) * width if width <= _MAX_UNROLLED else np.empty(width, np.bool_)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, thread_name_prefix="proxfuse")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep kernels on the calling thread, for work that is already spread over the cores.

    Examples
    --------
    >>> with single_threaded():
    ...     in_chunks(lambda start, stop: stop - start, 10)
    [10]
    """
    token = _serial.set(True)
    try:
        yield
    finally:
        _serial.reset(token)


def in_chunks(kernel: Callable[..., Value], count: int, *args: Any, cost: int = 1) -> list[Value]:
    """Call ``kernel(start, stop, *args)`` over ``range(count)``, on threads if the work is large.

    The chunks depend on ``count`` and ``cost`` alone, so a sum over the returned values is the
    same for any number of threads. ``NUMBA_NUM_THREADS`` sets that number.

    Parameters
    ----------
    kernel : callable
        Works on items ``start`` to ``stop``. It must release the GIL to gain from threads.
    count : int
        Number of items.
    *args
        Passed on to the kernel.
    cost : int
        Rough number of floating-point operations per item.

    Returns
    -------
    list
        What the kernel returned for each chunk, in order.

    Examples
    --------
    >>> sum(in_chunks(lambda start, stop: sum(range(start, stop)), 1000, cost=10_000))
    499500
    """
    affordable = min(count * cost // _CHUNK_COST, count, _MAX_CHUNKS)
    if affordable < 2:
        return [kernel(0, count, *args)]
    n_chunks = 1 << (int(affordable).bit_length() - 1)
    chunks = list(pairwise(count * i // n_chunks for i in range(n_chunks + 1)))
    n_threads = 1 if _serial.get() else min(numba.config.NUMBA_NUM_THREADS, n_chunks)

    def run_share(thread: int) -> list[Value]:
        share = chunks[n_chunks * thread // n_threads : n_chunks * (thread + 1) // n_threads]
        with single_threaded():  # A kernel that waited on the pool from inside it would hang.
            return [kernel(start, stop, *args) for start, stop in share]

    def start_share(thread: int) -> Callable[[], list[Value]]:
        try:
            return _pool().submit(run_share, thread).result
        except RuntimeError:  # The pool takes no work once the main thread has ended.
            return partial(run_share, thread)

    others = [start_share(thread) for thread in range(1, n_threads)]
    return run_share(0) + [value for finish in others for value in finish()]
