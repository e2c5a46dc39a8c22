"""Telling the user that work goes on."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event
from tqdm import tqdm

_TICK = 0.5  # Seconds.
_COMPILING = "Compiling the numerical kernels. This takes some seconds, and later runs skip it."


class _CompileNotice(event.Listener):
    """Speaks once, when Numba starts on a function that is not in its cache."""

    def __init__(self) -> None:
        self._first = threading.Lock()

    def on_start(self, event: event.Event) -> None:
        if self._first.acquire(blocking=False):
            tqdm.write(_COMPILING, sys.stderr)

    def on_end(self, event: event.Event) -> None:
        pass


@contextmanager
def working(activity: str) -> Iterator[None]:
    """Show an activity and its running time on a terminal. In a pipe, report only compilation."""
    done = threading.Event()
    line = tqdm(desc=activity, bar_format="{desc}... {elapsed}", leave=False, disable=None)

    def tick() -> None:
        while not done.wait(_TICK):
            line.refresh()

    clock = threading.Thread(target=tick, daemon=True)
    clock.start()
    try:
        with event.install_listener("numba:compile", _CompileNotice()):
            yield
    finally:
        done.set()
        clock.join()
        line.close()
