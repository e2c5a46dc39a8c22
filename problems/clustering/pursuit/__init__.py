"""Robust subspace pursuit."""
