"""Subspace clustering with nothing to tune."""
