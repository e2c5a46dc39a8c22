"""Checking samples, in which NaN may mark a missing entry."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from proxfuse import Array


def checked_samples(model: BaseEstimator, X: ArrayLike, reset: bool, **options: object) -> Array:
    """Return ``X`` as floats. Unless ``reset`` starts a fit, the model must be fitted."""
    if not reset:
        check_is_fitted(model)
    if hasattr(X, "fillna"):
        X = X.fillna(np.nan)  # scikit-learn cannot convert pd.NA in a column of objects.
    dtypes = [np.float64, np.float32]
    return np.asarray(validate_data(model, X, dtype=dtypes, reset=reset, **options))


def samples_with_gaps(model: BaseEstimator, X: ArrayLike, reset: bool) -> Array:
    """Validate ``X``, refusing a row that is wholly missing, and in a fit such a column too."""
    samples = checked_samples(model, X, reset, ensure_all_finite="allow-nan")
    missing = np.isnan(samples)
    for axis, kind in ((1, "row"), (0, "column"))[: 1 + reset]:
        if len(empty := np.flatnonzero(missing.all(axis=axis))):
            raise ValueError(
                f"Every entry of {kind} {empty[0]} (counting from 0) is missing. Drop it."
            )
    return samples
