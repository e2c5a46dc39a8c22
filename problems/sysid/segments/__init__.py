"""Regression whose parameters jump in time."""
