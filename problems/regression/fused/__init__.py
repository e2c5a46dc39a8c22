"""The network lasso as an estimator."""
