"""Python values to JSON values and back, without loss."""

import base64
import dataclasses
import math
import warnings
from typing import Any

import numpy as np

from proxfuse import Array, Term

from .classes import ESTIMATORS, UnsavedFunction, allowed_class
from .plain import Record, Saved

# Up to this size an array is written as numbers that people can read; beyond, as base64.
_READABLE_SIZE = 2000
_NUMERIC_KINDS = "biufc"


def encode(value: Any, where: str) -> Any:
    """Return ``value`` as JSON's types. ``where`` names it in messages."""
    if isinstance(value, np.ndarray):
        return {"type": "array", **_encode_array(value, where)}
    if isinstance(value, np.generic) and type(value) not in (np.float64, np.int64, np.str_):
        return {"type": "scalar", **_encode_array(np.asarray(value), where)}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(item, where) for item in value]
    if isinstance(value, tuple | range):
        return {"type": "tuple", "items": encode(list(value), where)}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"type": "dict", "items": _encode_each(value, where)}
    name = type(value).__name__
    if allowed_class(name) is not type(value):
        return encode(_stand_in(value, where), where)
    if name in ESTIMATORS:
        fitted = {key: item for key, item in vars(value).items() if _is_fitted_name(key)}
        return {
            "type": name,
            "parameters": _encode_each(value.get_params(deep=False), name),
            "fitted": _encode_each(fitted, name),
        }
    fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    return {"type": name, "fields": _encode_each(fields, where)}


def decode(node: Any) -> Any:
    """Return the value that ``encode`` turned into ``node``, with classes as plain data."""
    if isinstance(node, list):
        return [decode(item) for item in node]
    if not isinstance(node, dict):
        return node
    match name := node["type"]:
        case "array":
            return _decode_array(node)
        case "scalar":
            return _decode_array(node)[()]
        case "float":
            return float(node["value"])
        case "tuple":
            return tuple(decode(node["items"]))
        case "dict":
            return _decode_each(node["items"])
    if name not in ESTIMATORS:
        return Record(name, _decode_each(node["fields"]))
    if strays := [key for key in node["fitted"] if not _is_fitted_name(key)]:
        raise ValueError(f"{strays[0]!r} is not the name of a fitted attribute")
    return Saved(name, _decode_each(node["parameters"]), _decode_each(node["fitted"]))


def build(value: Any) -> Any:
    """Return decoded data with each `Record` and `Saved` in it made an object of its class."""
    if type(value) in (list, tuple):
        return type(value)(map(build, value))
    if isinstance(value, dict):
        return {key: build(item) for key, item in value.items()}
    if not isinstance(value, Record | Saved):
        return value
    if (cls := allowed_class(value.type)) is None:
        raise ValueError(f"it names the class {value.type!r}, which a model file may not hold")
    if isinstance(value, Record):
        return cls(**build(value.fields))
    model = cls(**build(value.parameters))
    vars(model).update(build(value.fitted))
    return model


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _encode_each(values: dict[str, Any], where: str) -> dict[str, Any]:
    return {key: encode(value, f"{where}.{key}") for key, value in values.items()}


def _decode_each(nodes: dict[str, Any]) -> dict[str, Any]:
    return {key: decode(node) for key, node in nodes.items()}


def _stand_in(value: Any, where: str) -> Any:
    """Return what is saved in place of a parameter that the format has no type for."""
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None
    if type(value).__module__.startswith(("networkx.", "scipy.sparse.")):
        from proxfuse import as_graph

        return as_graph(value)
    if hasattr(value, "__array__"):
        return np.asarray(value)
    if where.endswith(".solver"):
        return None  # A user's own engine, or one that holds a cluster. No prediction uses it.
    if not callable(value) and not isinstance(value, Term):
        raise TypeError(f"Cannot save {where}: a model file cannot hold a {type(value)}.")
    warnings.warn(
        f"{where} is a Python function or a term, and a model file holds no code. "
        "After loading, give it again by set_params wherever the model needs it.",
        stacklevel=2,
    )
    return UnsavedFunction(getattr(value, "__name__", type(value).__name__))


def _encode_array(array: Array, where: str) -> dict[str, Any]:
    node: dict[str, Any] = {"dtype": array.dtype.name, "shape": list(array.shape)}
    kind = array.dtype.kind
    if kind in "OU":
        values = encode(array.ravel().tolist(), where)
        return node | {"dtype": "object" if kind == "O" else "str", "values": values}
    if kind not in _NUMERIC_KINDS:
        raise TypeError(f"Cannot save {where}: a model file cannot hold {array.dtype} values.")
    if array.ndim > 1 and abs(array.strides[0]) < abs(array.strides[-1]):
        node["order"] = "F"  # The layout in memory decides how BLAS rounds.
    if array.size <= _READABLE_SIZE and kind != "c" and np.isfinite(array).all():
        return node | {"values": array.ravel().tolist()}
    data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    return node | {"base64": base64.b64encode(data).decode("ascii")}


def _decode_array(node: dict[str, Any]) -> Array:
    dtype = np.dtype(node["dtype"])
    if dtype.kind in "OU":
        flat = np.fromiter(decode(node["values"]), object).astype(dtype.kind)
    elif dtype.kind not in _NUMERIC_KINDS:
        raise ValueError(f"an array has the type {dtype}")
    elif "values" in node:
        flat = np.array(node["values"], dtype)
    else:
        data = base64.b64decode(node["base64"], validate=True)
        flat = np.frombuffer(data, dtype.newbyteorder("<"))
    return np.array(flat.reshape(node["shape"]), flat.dtype.type, order=node.get("order", "C"))
