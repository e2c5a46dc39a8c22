"""Solving one graph problem on the workers of a Dask cluster."""
