"""The columns of X: parameters that name them, and their missing values."""

from typing import Any

import numpy as np

from proxfuse import Indices


def column_positions(model: Any, parameter: str) -> Indices:
    """Return the positions of the columns that a parameter of ``model`` names or numbers."""
    count, names = model.n_features_in_, getattr(model, "feature_names_in_", [])
    positions = {key: key % count for key in range(-count, count)}
    positions |= {name: position for position, name in enumerate(names)}
    wanted = np.ravel(np.array(given := getattr(model, parameter), object)).tolist()
    if not wanted or any(isinstance(key, bool) or key not in positions for key in wanted):
        raise ValueError(
            f"{parameter}={given!r} does not name columns of X. Give positions below "
            f"n_features={count}" + (f", or names from {list(names)}." if len(names) else ".")
        )
    return np.array(list(dict.fromkeys(positions[key] for key in wanted)))


def with_nan(values: Any) -> Any:
    """Turn pandas' NA into NaN, which scikit-learn refuses with the cause."""
    return values.fillna(np.nan) if hasattr(values, "fillna") else values
