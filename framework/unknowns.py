"""The unknowns as the user names them, and the one real vector that the engines see."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from .arrays import Array, as_complex, as_pairs, finite_array, finite_numbers, flat


class Unknown(NamedTuple):
    """One array. A complex entry takes two places in the vector, the real part first."""

    name: str | None
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def is_complex(self) -> bool:
        """Whether the entries are complex."""
        return self.dtype.kind == "c"

    @property
    def size(self) -> int:
        """The number of real entries."""
        return prod(self.shape) * (1 + self.is_complex)

    def flatten(self, value: Any) -> Array:
        """Check a value of this unknown, and return its real entries."""
        name = "x" if self.name is None else f"x[{self.name!r}]"
        array = (finite_numbers if self.is_complex else finite_array)(value, name)
        if array.shape not in {self.shape, (prod(self.shape),)}:
            raise ValueError(f"{name} has shape {array.shape}, but must have shape {self.shape}.")
        return as_pairs(array) if self.is_complex else flat(array)

    def unflatten(self, entries: Array) -> Array:
        """Return a new array of this unknown's shape and dtype. Adding zero clears −0."""
        values = as_complex(entries + 0.0) if self.is_complex else entries + 0.0
        return values.reshape(self.shape).astype(self.dtype, copy=False)


@dataclass(frozen=True)
class Unknowns:
    """One unknown without a name, or several with names, in the order of the vector."""

    parts: tuple[Unknown, ...]

    @classmethod
    def of(cls, shape: Any, dtype: DTypeLike | Mapping[str, DTypeLike]) -> Self:
        """Read a shape or a dict of shapes, and a dtype or a dict of dtypes."""
        shapes = shape if isinstance(shape, Mapping) else {None: shape}
        dtypes: Mapping[Any, Any] = (
            dtype if isinstance(dtype, Mapping) else dict.fromkeys(shapes, dtype)
        )
        if not shapes or (shapes is shape and not all(isinstance(name, str) for name in shapes)):
            raise ValueError(f"A dict of shapes needs strings as its names, not {list(shapes)}.")
        if strangers := dtypes.keys() - shapes.keys():
            raise ValueError(f"dtype names {strangers.pop()!r}, which is not an unknown.")
        parts = (
            Unknown(name, _sizes(sizes, name), np.dtype(dtypes.get(name, float)))
            for name, sizes in shapes.items()
        )
        return cls._shared(tuple(parts))

    @classmethod
    @lru_cache(maxsize=32)
    def _shared(cls, parts: tuple[Unknown, ...]) -> Self:
        for part in parts:
            if part.dtype.kind not in "fc":
                raise ValueError(f"dtype must be real or complex floating point, not {part.dtype}.")
        return cls(parts)

    @property
    def named(self) -> bool:
        """Whether the unknowns have names."""
        return self.parts[0].name is not None

    @cached_property
    def size(self) -> int:
        """The length of the vector."""
        return sum(part.size for part in self.parts)

    @cached_property
    def places(self) -> dict[str | None, tuple[Unknown, slice]]:
        """Each unknown by its name, with its entries in the vector."""
        pairs = zip(self.parts, accumulate(part.size for part in self.parts), strict=True)
        return {part.name: (part, slice(end - part.size, end)) for part, end in pairs}

    def find(self, name: str | None) -> tuple[Unknown, slice]:
        """Return an unknown and its entries, or say which there are."""
        if name in self.places:
            return self.places[name]
        if not self.named:
            raise ValueError(
                f"There is no unknown {name!r}. Give shape as a dict to name unknowns."
            )
        raise ValueError(f"There is no unknown {name!r}; the unknowns are {list(self.places)}.")

    def flatten(self, x: Any) -> Array:
        """Check an array, or a dict of arrays in which an absent unknown is zero."""
        if self.named and not isinstance(x, Mapping):
            raise ValueError(f"x must be a dict of the unknowns {list(self.places)}.")
        vector = np.zeros(self.size)
        for name, value in (x if isinstance(x, Mapping) else {None: x}).items():
            part, columns = self.find(name)
            vector[columns] = part.flatten(value)
        return vector

    def unflatten(self, vector: Array) -> Any:
        """Undo `flatten`."""
        values = {name: part.unflatten(vector[at]) for name, (part, at) in self.places.items()}
        return values if self.named else values[None]


def _sizes(shape: Any, name: str | None) -> tuple[int, ...]:
    sizes = tuple(shape) if np.iterable(shape) else (shape,)
    if not all(isinstance(n, int | np.integer) and n > 0 for n in sizes) or not (sizes or name):
        owner = "shape" if name is None else f"The shape of {name!r}"
        raise ValueError(f"{owner} must hold positive integers, not {shape}. Is the data empty?")
    return tuple(map(int, sizes))
