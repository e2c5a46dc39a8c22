"""Piecewise-affine regression."""
