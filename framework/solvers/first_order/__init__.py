"""What ADMM, the primal-dual method and proximal gradient share."""
