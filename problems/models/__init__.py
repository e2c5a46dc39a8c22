"""Local models: what one cluster, mode or piece is."""
