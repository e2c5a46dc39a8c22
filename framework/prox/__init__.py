"""Functions with a proximal operator."""
