class ConvergenceWarning(UserWarning):
    """A solve stopped before it reached its tolerance."""
