"""Piecewise-affine ARX models."""
