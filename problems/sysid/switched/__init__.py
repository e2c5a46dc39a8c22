"""ARX models whose mode is hidden, and follows a Markov chain."""
