"""The model file: a header, the estimator and a checksum."""

import hashlib
import io
import json
import os
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from .atomic import write_files
from .classes import ESTIMATORS, allowed_class
from .values import build, decode, encode

FORMAT = "proxfuse-model"
VERSION = 3


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to a JSON file, which appears whole or not at all.

    Parameters
    ----------
    model : estimator
        Any fitted estimator of ``proxfuse.problems``.
    path : str or path
        An existing file is replaced.

    Examples
    --------
    >>> import tempfile
    >>> from proxfuse.problems import SegmentedRegression
    >>> model = SegmentedRegression(n_segments=2).fit(None, [0.0] * 20 + [1.0] * 20)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(model, f"{folder}/model.json")
    ...     load_model(f"{folder}/model.json").breakpoints_.tolist()
    [20]
    """
    write_files({Path(path): model_bytes(model)})


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that ``save_model`` or a command wrote. Nothing in the file is run.

    Parameters
    ----------
    path : str or path

    Raises
    ------
    ValueError
        If the file is no model file, is damaged, or is in a newer version of the format.

    Examples
    --------
    >>> load_model(os.devnull)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: ... is not a proxfuse model file.
    """
    with Path(path).open("rb") as file:
        is_json = file.peek().lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
        data = file.read() if is_json else b"{}"
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise _damaged(path, f"its JSON is broken ({error})") from error
    if document.get("format") != FORMAT:
        raise ValueError(f"{path} is not a proxfuse model file.")
    if isinstance(document.get("version"), int) and document["version"] > VERSION:
        raise ValueError(
            f"{path} is in version {document['version']} of the model format, and this proxfuse "
            f"reads up to version {VERSION}. Upgrade to a newer proxfuse."
        )
    try:
        return _estimator(document)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as e:
        raise _damaged(path, f"{e} is missing" if isinstance(e, KeyError) else str(e)) from e


def model_bytes(model: Any) -> bytes:
    """Return the contents of a fitted estimator's file."""
    name = type(model).__name__
    if name not in ESTIMATORS or allowed_class(name) is not type(model):
        raise TypeError(f"Cannot save a {name}. A model file holds one of {', '.join(ESTIMATORS)}.")
    check_is_fitted(model)
    node = encode(model, name)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "proxfuse": version("proxfuse"),
        "sha256": _checksum(node),
        "model": node,
    }
    content = io.BytesIO()  # Piece by piece, as a model with a row per sample may be large.
    content.writelines(piece.encode() for piece in _layout(document))
    return content.getvalue()


def _estimator(document: dict[str, Any]) -> Any:
    if document["version"] not in range(1, VERSION + 1):
        raise ValueError(f"there is no version {document['version']!r} of the format")
    if document["sha256"] != _checksum(document["model"], document["version"]):
        raise ValueError("its contents do not match their checksum")
    if document["model"]["type"] not in ESTIMATORS:
        raise ValueError(f"{document['model']['type']!r} is not an estimator of this proxfuse")
    saved = decode(document["model"])
    if document["version"] < VERSION:
        ESTIMATORS[saved.type].migrate(saved)
    return build(saved)


def _damaged(path: object, cause: str) -> ValueError:
    return ValueError(
        f"{path} is damaged: {cause}. Restore it from a copy, or fit the model again."
    )


def _checksum(node: Any, version: int = VERSION) -> str:
    text = json.dumps(
        node if version < 3 else _as_floats(node), sort_keys=True, separators=(",", ":")
    )
    return hashlib.sha256(text.encode()).hexdigest()


def _as_floats(node: Any) -> Any:
    """Make every number a float, since other tools write 1.0 as 1 and -0.0 as 0."""
    if isinstance(node, dict):
        return {key: _as_floats(item) for key, item in node.items()}
    if isinstance(node, list):
        return [_as_floats(item) for item in node]
    return node + 0.0 if type(node) in (int, float) else node


def _layout(node: Any, depth: int = 0) -> Iterator[str]:
    """Yield JSON with a line for each parameter and attribute, not for each number."""
    if not isinstance(node, dict) or not node or depth > 2:
        yield from json.JSONEncoder(allow_nan=False).iterencode(node)
        return
    indent = "\n" + "  " * depth
    for count, (key, value) in enumerate(node.items()):
        yield f"{',' if count else '{'}{indent}  {json.dumps(key)}: "
        yield from _layout(value, depth + 1)
    yield indent + ("}" if depth else "}\n")
