"""Saving fitted estimators as JSON, and loading them without running any code from the file."""

from .document import load_model, save_model

__all__ = ["load_model", "save_model"]
