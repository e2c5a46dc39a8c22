"""Declare a regularised problem, and solve it with any engine."""

# Python refuses this import once the main thread has ended, when another may first use a name.
import concurrent.futures.thread  # noqa: F401

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
