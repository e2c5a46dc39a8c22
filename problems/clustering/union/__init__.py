"""How SubspaceClustering configures the pipeline to find a union of subspaces."""
