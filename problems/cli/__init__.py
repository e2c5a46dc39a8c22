"""The ``proxfuse`` command. Only a running command imports the numerical libraries."""

from .app import app, main

__all__ = ["app", "main"]
