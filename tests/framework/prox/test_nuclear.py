"""The nuclear norm's prox against a full singular value decomposition."""

import numpy as np
import pytest

from proxfuse import Nuclear


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        [900, 500, 500, 40, *np.linspace(0.99, 0, 156)],
        [900, 1.001, *np.linspace(0.999, 0, 158)],
        np.linspace(30, 0, 160),
        np.linspace(0.9, 0, 160),
        np.zeros(160),
    ],
    ids=["few", "one barely above", "many", "none", "zero"],
)
def test_the_prox_is_exact_whatever_the_rank(values, transpose):
    rng = np.random.default_rng(0)
    U, V = (np.linalg.qr(rng.normal(size=(size, 160))).Q for size in (170, 160))
    U, V = (V, U) if transpose else (U, V)
    X, expected = U * values @ V.T, U * np.maximum(np.subtract(values, 1), 0) @ V.T
    np.testing.assert_allclose(Nuclear(X.shape, 0.5).prox(X, 2.0), expected, atol=1e-9)
