"""Arrays from NumPy and MATLAB files, as tables."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from proxfuse import Array

from .table import Table

MAX_BYTES = 4 * 2**30  # A million samples of 200 features, written out as text.


def check_size(n_bytes: int) -> None:
    """Refuse data past the limit before it is loaded."""
    if n_bytes > MAX_BYTES:
        raise ValueError(
            f"The data take {n_bytes / 2**30:.1f} GiB, and commands read at most "
            f"{MAX_BYTES / 2**30:g} GiB. Fit a part of them, and predict the rest in pieces."
        )


def read_npy(path: Path) -> dict[str, Table]:
    """Read the one array of a .npy file."""
    return _tables({"array": _load(path)})


def read_npz(path: Path) -> dict[str, Table]:
    """Read the numeric arrays of a .npz file."""
    with _load(path) as archive:
        arrays = {}
        for name in archive.files:
            with archive.zip.open(f"{name}.npy") as member:
                pickled = b"'|O'" in member.readline()
            if not pickled:
                arrays[name] = archive[name]
    return _tables(arrays)


def read_mat(path: Path) -> dict[str, Table]:
    """Read the numeric variables of a MATLAB file, and the fields of its structs."""
    from scipy.io import loadmat, matlab, whosmat

    if matlab.matfile_version(path)[0] == 2:
        raise ValueError("MATLAB's -v7.3 format is not read. Save it with save(name, '-v7').")
    check_size(8 * sum(int(np.prod(shape)) for _, shape, _ in whosmat(path)))
    return _tables(dict(_fields(loadmat(path, simplify_cells=True))), matlab=True)


def _load(path: Path) -> Any:
    try:
        return np.load(path, allow_pickle=False)
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        raise ValueError("This is not a NumPy array of numbers. Pickles are never read.") from None


def _fields(struct: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        elif hasattr(value, "shape") and not name.startswith("__"):
            yield prefix + name, value.toarray() if hasattr(value, "toarray") else value


def _tables(arrays: dict[str, Array], matlab: bool = False) -> dict[str, Table]:
    usable = {
        name: array
        for name, array in arrays.items()
        if array.ndim and array.size and (array.dtype.kind in "biuf" or array.dtype.names)
    }
    if not usable:
        raise ValueError("The file holds no array of real numbers, or only empty ones.")
    lengths = {len(array) for array in usable.values() if array.ndim == 1}
    return {name: _table(name, array, lengths, matlab) for name, array in usable.items()}


def _table(name: str, array: Array, vector_lengths: set[int], matlab: bool) -> Table:
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.names:
        return Table.from_frame(pd.DataFrame(array.ravel()), list(array.dtype.names))
    if array.dtype.kind == "b":
        array = array.astype(np.uint8)
    if array.ndim <= 2:
        return Table.from_frame(
            pd.DataFrame(array, copy=False), [name] if array.ndim == 1 else None
        )
    # Images and trajectories: a vector of labels beside them shows which axis counts the samples.
    labelled = [length for length in array.shape if length in vector_lengths]
    axis = array.shape.index(max(labelled or (array.shape if matlab else array.shape[:1])))
    flat = np.moveaxis(array, axis, 0).reshape(array.shape[axis], -1)
    shape = " × ".join(map(str, array.shape))
    note = f"{name} is {shape}, and was read as {len(flat)} samples of {flat.shape[1]} values."
    return replace(Table.from_frame(pd.DataFrame(flat, copy=False)), notes=[note])
