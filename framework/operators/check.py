"""A test that an operator is real and linear and has the adjoint it claims."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import aslinearoperator

from ..arrays import Array, finite_array, norm


def check_operator(operator: Any, *, rtol: float = 1e-6, random_state: int = 0) -> None:
    """Test on random vectors that K(ax + b) = aKx + Kb and ⟨Kx, y⟩ = ⟨x, Kᵀy⟩.

    Parameters
    ----------
    operator : pylops or SciPy operator, or matrix
    rtol : float
        The relative error allowed.
    random_state : int
        Seeds the vectors. The global random state is not used.

    Raises
    ------
    ValueError
        Naming the property that fails.

    Examples
    --------
    >>> from scipy.sparse.linalg import LinearOperator
    >>> check_operator(LinearOperator((4, 4), matvec=np.cumsum, rmatvec=np.cumsum))
    Traceback (most recent call last):
    ValueError: The adjoint of ... is wrong: rmatvec must multiply by the transpose of matvec.
    """
    name = type(operator).__name__
    if not hasattr(operator, "matvec"):
        operator = aslinearoperator(operator)
    n_rows, n_columns = operator.shape

    def product(method: str, vector: Array, size: int) -> Array:
        try:
            given = getattr(operator, method)(vector.copy())
        except (AttributeError, NotImplementedError) as error:
            raise ValueError(f"{name} lacks {method}. Define both matvec and rmatvec.") from error
        if np.size(given) != size:
            raise ValueError(f"{name}.{method} returns {np.size(given)} entries, not {size}.")
        return finite_array(given, f"The output of {name}.{method}").ravel()

    rng = np.random.default_rng(random_state)
    (x, other), y = rng.standard_normal((2, n_columns)), rng.standard_normal(n_rows)
    image, other_image, mixed = (product("matvec", v, n_rows) for v in (x, other, other - 2 * x))
    if norm(other_image - 2 * image - mixed) > rtol * (norm(image) + norm(other_image)):
        raise ValueError(f"{name} is not linear. Move any offset into the function of the term.")
    back = product("rmatvec", y, n_columns)
    # With unit Gaussian vectors, each side is about as large as the norm of its product.
    if abs(image @ y - x @ back) > 10 * rtol * (norm(image) + norm(back)):
        raise ValueError(
            f"The adjoint of {name} is wrong: rmatvec must multiply by the transpose of matvec."
        )
