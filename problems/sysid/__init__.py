"""Piecewise-affine and segmented models."""
