"""Clustering on curved surfaces."""
