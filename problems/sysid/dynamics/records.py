"""Reading recorded inputs and outputs into tables of signals."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from proxfuse import Array, finite_array

from ...pipeline.scaling import Scaling

# Scaled signals are rounded to this grid. That erases the last bits, which differ between units
# and which a non-convex search would magnify.
_GRID = 2.0**-24


@dataclass(frozen=True)
class Records:
    """One experiment or several.

    Attributes
    ----------
    tables : list of ndarray
        For each experiment, the outputs' columns and then the inputs'.
    outputs, inputs : tuple of str
        The signals' names.
    """

    tables: list[Array]
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]

    @classmethod
    def read(cls, u: Any, y: Any) -> Self:
        """Check the arguments of ``fit``, and take names from pandas or make them up."""
        us, ys = experiments(u), experiments(y)
        if len(us) != len(ys):
            raise ValueError(f"u holds {len(us)} experiments, but y holds {len(ys)}.")
        outputs, inputs = _names(ys[0], "y"), _names(us[0], "u")
        if len(set(outputs + inputs)) < len(outputs + inputs):
            raise ValueError(
                f"Signals need distinct names, but the outputs are {list(outputs)} and the inputs "
                f"are {list(inputs)}."
            )
        pairs = zip(us, ys, strict=True)
        return cls([table_of(*pair, inputs, outputs) for pair in pairs], outputs, inputs)

    def scaled(self) -> tuple[list[Array], Scaling]:
        """Return the tables at unit variance, alike to the last bit in any units, and the map."""
        scaling = Scaling.fit(np.concatenate(self.tables))
        return [np.rint(scaling.apply(table) / _GRID) * _GRID for table in self.tables], scaling


def experiments(values: Any) -> list[Any]:
    """Split a list of arrays into experiments. Anything else, nested lists too, is one."""
    is_list = isinstance(values, list | tuple) and len(values) > 0
    return (
        list(values)
        if is_list and np.shape(values[0]) and hasattr(values[0], "shape")
        else [values]
    )


def table_of(u: Any, y: Any, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> Array:
    """Put the outputs and the inputs of one experiment side by side."""
    u, y = columns(u, "u", inputs), columns(y, "y", outputs)
    if len(u) != len(y):
        raise ValueError(f"u has {len(u)} samples but y has {len(y)}. They must be as long.")
    return np.hstack([y, u])


def columns(values: Any, what: str, names: tuple[str, ...]) -> Array:
    """Return a column for each of ``names``, matched by name if both sides were given names."""
    given = _own_names(values)
    if len(given) > 1 and names != _made_up(what[0], len(names)):
        if missing := [name for name in names if name not in given]:
            raise ValueError(f"{what} lacks the columns {missing}. It has {list(given)}.")
        values = values.iloc[:, [given.index(name) for name in names]]
    array = finite_array(values, what, (1, 2))
    array = array[:, None] if array.ndim == 1 else array
    if array.shape[1] != len(names):
        raise ValueError(
            f"{what} has shape {np.shape(values)}, but needs a row for each sample and a column "
            f"for each of {list(names)}."
        )
    return array


def _names(values: Any, what: str) -> tuple[str, ...]:
    shape = finite_array(values, what, (1, 2)).shape
    count = shape[1] if len(shape) == 2 else 1
    if count == 0:
        raise ValueError(f"{what} has no columns.")
    return _own_names(values) or _made_up(what, count)


def _own_names(values: Any) -> tuple[str, ...]:
    if not hasattr(values, "iloc"):
        return ()
    names = tuple(values.columns) if values.ndim == 2 else (values.name,)
    return names if all(isinstance(name, str) for name in names) else ()


def _made_up(stem: str, count: int) -> tuple[str, ...]:
    return (stem,) if count == 1 else tuple(f"{stem}{n}" for n in range(1, count + 1))
