"""A test that an operator is linear and has the adjoint it claims."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import aslinearoperator

from ..arrays import Array, as_complex, as_pairs, finite_numbers, norm


def check_operator(operator: Any, *, rtol: float = 1e-6, random_state: int = 0) -> None:
    """Test on random vectors that K(ax + b) = aKx + Kb and ⟨Kx, y⟩ = ⟨x, Kᵀy⟩.

    For a complex operator, Kᵀ is the conjugate transpose.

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
    rng = np.random.default_rng(random_state)

    def draw(size: int, complex_entries: bool) -> Array:
        pairs = rng.standard_normal(2 * size)
        return as_complex(pairs) if complex_entries else pairs[:size]

    def product(method: str, vector: Array, size: int) -> Array:
        try:
            given = getattr(operator, method)(vector.copy())
        except (AttributeError, NotImplementedError) as error:
            raise ValueError(f"{name} lacks {method}. Define both matvec and rmatvec.") from error
        if np.size(given) != size:
            raise ValueError(f"{name}.{method} returns {np.size(given)} entries, not {size}.")
        return finite_numbers(given, f"The output of {name}.{method}").ravel()

    gives_complex = is_complex(operator, product("matvec", draw(n_columns, False), n_rows))
    takes_complex = gives_complex and getattr(operator, "clinear", True)
    x, other = (draw(n_columns, takes_complex) for _ in range(2))
    y = draw(n_rows, gives_complex)
    image, other_image, mixed = (product("matvec", v, n_rows) for v in (x, other, other - 2 * x))
    if _length(other_image - 2 * image - mixed) > rtol * (_length(image) + _length(other_image)):
        raise ValueError(f"{name} is not linear. Give any offset to the Term instead.")
    back = product("rmatvec", y, n_columns)
    # With unit Gaussian vectors, each side is about as large as the norm of its product.
    forward, backward = (float(np.real(np.vdot(*pair))) for pair in ((image, y), (x, back)))
    if abs(forward - backward) > 10 * rtol * (_length(image) + _length(back)):
        raise ValueError(
            f"The adjoint of {name} is wrong: rmatvec must multiply by the transpose of matvec."
        )


def is_complex(operator: Any, image: Array) -> bool:
    """Whether an operator is complex: by its dtype, which is only a label, or by a product."""
    return bool(np.dtype(getattr(operator, "dtype", float)).kind == "c" or np.iscomplexobj(image))


def _length(x: Array) -> float:
    return norm(as_pairs(x) if np.iscomplexobj(x) else x)
