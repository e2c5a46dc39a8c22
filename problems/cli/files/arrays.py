"""Arrays from NumPy and MATLAB files, as tables."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .table import Part, Table, check_size


def read_npy(path: Path) -> dict[str, Part]:
    """Read the one array of a .npy file."""
    with path.open("rb") as file:
        return _parts({"array": _numpy_array(file)})


def read_npz(path: Path) -> dict[str, Part]:
    """Read the arrays of a .npz file, or the one matrix that ``scipy.sparse`` saved in it."""
    with np.load(path, allow_pickle=False) as archive:
        if {"format", "shape", "data"} <= set(archive.files):
            return _parts({"matrix": sparse.load_npz(path)})
        return _parts({name: _numpy_array(archive.zip.open(f"{name}.npy")) for name in archive})


def read_mat(path: Path) -> dict[str, Part]:
    """Read the variables of a MATLAB file, with the fields of its structs and its cells."""
    from scipy.io import loadmat, matlab, whosmat

    if matlab.matfile_version(path)[0] == 2:
        raise ValueError("MATLAB's -v7.3 format is not read. Save it with save(name, '-v7').")
    with suppress(TypeError):  # SciPy cannot list a file that holds an object.
        dense = [shape for _, shape, kind in whosmat(path) if kind != "sparse"]
        check_size(8 * sum(map(math.prod, dense)))
    variables = loadmat(path, simplify_cells=True).items()
    found = (leaf for name, each in variables if name[:2] != "__" for leaf in _leaves(name, each))
    return _parts(dict(found), matlab=True)


def _numpy_array(file: Any) -> Any:
    """Read an array. A pickled one is never loaded: an array of None with its shape stands in."""
    version = np.lib.format.read_magic(file)
    read_header = getattr(np.lib.format, f"read_array_header_{min(version[0], 2)}_0")
    shape, _, dtype = read_header(file)
    file.seek(0)
    return np.broadcast_to(np.array(None), shape) if dtype.hasobject else np.load(file)


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the arrays in a MATLAB value, named as in MATLAB.

    The small values of a struct array or a cell array are stacked, with a row for each element.
    """
    if isinstance(value, dict):
        for field, item in value.items():
            yield from _leaves(f"{name}.{field}", item)
    elif isinstance(value, list) or getattr(value, "dtype", None) == np.dtype(object):
        items = [dict(_leaves("", item)) for item in np.array(value, object).ravel("F")]
        for key in dict.fromkeys(key for item in items for key in item):
            shapes = {item[key].shape if key in item else None for item in items}
            if len(shapes) == 1 and items[0][key].size <= len(items):
                yield name + key, np.array([item[key] for item in items])
            else:
                for n, item in enumerate(items, 1):
                    yield from [(f"{name}({n}){key}", item[key])] if key in item else []
    elif type(value).__name__.startswith("Matlab"):  # An object, such as a string or a table.
        yield name, np.array([None])
    else:
        yield name, value if sparse.issparse(value) else np.asarray(value)


def _parts(arrays: dict[str, Any], matlab: bool = False) -> dict[str, Part]:
    arrays = {name: array for name, array in arrays.items() if array.ndim and 0 not in array.shape}
    lengths = {array.shape[0] for array in arrays.values() if array.ndim == 1}
    return {
        name: Part(
            array.size * len(array.dtype.names or [0]) * (array.dtype.kind not in "SU"),
            partial(_table, name, array, lengths, matlab),
            array.ndim == 1 and array.dtype.kind not in "OV" and array.shape[0],
        )
        for name, array in arrays.items()
    }


def _table(name: str, array: Any, vector_lengths: set[int], matlab: bool) -> Table:
    if array.dtype.hasobject:
        kind = "a MATLAB object" if matlab else "pickled. Pickles are never read"
        raise ValueError(f"{name} is {kind}. Save it as an array of numbers.")
    if sparse.issparse(array):
        check_size(8 * math.prod(array.shape))
        array = array.toarray()
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.names:
        return Table.from_frame(pd.DataFrame(array.ravel()), list(array.dtype.names))
    if array.dtype.kind == "b":
        array = array.astype(np.uint8)
    if array.ndim <= 2:
        header = [name] if array.ndim == 1 else None
        return Table.from_frame(pd.DataFrame(array, copy=False), header)
    # Images and trajectories: a vector of labels beside them shows which axis counts the samples.
    labelled = [length for length in array.shape if length in vector_lengths]
    axis = array.shape.index(max(labelled or (array.shape if matlab else array.shape[:1])))
    flat = np.moveaxis(array, axis, 0).reshape(array.shape[axis], -1)
    shape = " × ".join(map(str, array.shape))
    note = f"{name} is {shape}, and was read as {len(flat)} samples of {flat.shape[1]} values."
    return replace(Table.from_frame(pd.DataFrame(flat, copy=False)), notes=[note])
