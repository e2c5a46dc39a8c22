"""Weighted graphs, and the kernels that weigh them."""
