"""What the two regressors share: their input checks, and laws shaped as scikit-learn's."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from proxfuse import Array, Indices, finite_array

from ..checks import check_lam
from ..models.partition import apply_laws
from .columns import with_nan

_FLOATS = [np.float64, np.float32]


class AffineLaws(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A regressor that holds several affine laws, in ``coef_`` and ``intercept_``."""

    lam: float | None
    reweight: int
    coef_: Array
    intercept_: Array

    def _training_data(self, X: ArrayLike, y: Any, min_features: int = 1) -> tuple[Array, Array]:
        """Check the shared parameters and the data, and note the names of the outputs."""
        check_lam(self.lam, allow_zero=True)
        check_scalar(self.reweight, "reweight", Integral, min_val=0)
        names = list(getattr(y, "columns", [getattr(y, "name", None)]))
        self.output_names_ = names if all(isinstance(name, str) for name in names) else None
        features, outputs = validate_data(
            self,
            with_nan(X),
            with_nan(y),
            dtype=_FLOATS,
            multi_output=True,
            y_numeric=True,
            ensure_min_features=min_features,
        )
        return features, finite_array(outputs, "y")

    def _new_data(self, X: ArrayLike) -> Array:
        check_is_fitted(self, "coef_")
        checks = {"dtype": _FLOATS, "ensure_min_features": min(self.n_features_in_, 1)}
        return np.asarray(validate_data(self, with_nan(X), reset=False, **checks))

    def _keep_laws(self, coef: Array, intercept: Array, X: Array, y: Array) -> None:
        """Store laws of shape (n_laws, n_outputs, n_features) in the shape and type of the data."""
        dtype = np.result_type(X, y)
        self.coef_ = coef.reshape(len(coef), *y.shape[1:], X.shape[1]).astype(dtype)
        self.intercept_ = intercept.reshape(len(coef), *y.shape[1:]).astype(dtype)

    def _outputs(self, X: Array, labels: Indices) -> Array:
        """Apply to each row of ``X`` the law that ``labels`` names."""
        intercept = self.intercept_.reshape(len(self.intercept_), -1)
        outputs = apply_laws(self.coef_.reshape(*intercept.shape, X.shape[1]), intercept, X, labels)
        return outputs.reshape(len(X), *self.intercept_.shape[1:]).astype(X.dtype, copy=False)
