"""Subspace estimators."""
