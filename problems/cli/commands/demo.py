"""``proxfuse demo``: a real command, on a file of generated data."""

import shlex
from importlib import import_module
from typing import Any

import pandas as pd

from ... import datasets
from ..options import Cluster, Demo, Example, Identify, Pursue, Segment
from ..outcome import Outcome
from ..results import csv_bytes, write


def run(options: Demo) -> Outcome:
    """Write the example's data, and run its command on them."""
    table, command, settings = _example(options.example)
    file = options.folder / f"demo-{options.example}.csv"
    write(options.folder, {file.name: csv_bytes(table)}, inputs=[])
    where = {"files": [file]} if command is Identify else {"file": file}
    outcome: Outcome = import_module(f".{options.example}", __package__).run(
        command(**where, **settings)
    )
    words = ["proxfuse", options.example.value, str(file)]
    for name, value in settings.items():
        given = [] if value is True else value if isinstance(value, list) else [str(value)]
        words += [f"--{name}", *given]
    outcome.notes.append(f"This was: {shlex.join(words)}")
    return outcome


def _example(example: Example) -> tuple[pd.DataFrame, Any, dict[str, Any]]:
    signals = {"input": ["u"], "output": ["y"]}
    match example:
        case Example.CLUSTER:
            data = datasets.make_planes(3, random_state=10)  # Planes that one view shows apart.
            table = pd.DataFrame(data.X, columns=["x", "y", "z"]).assign(truth=data.labels)
            return table, Cluster, {"affine": True, "truth": "truth"}
        case Example.PURSUE:
            data = datasets.make_corrupted_subspaces()
            table = pd.DataFrame(data.X).add_prefix("x").assign(truth=data.labels)
            dim = str(data.bases[0].shape[1])
            return table, Pursue, {"clusters": len(data.bases), "dim": dim, "truth": "truth"}
        case Example.IDENTIFY:
            data = datasets.make_wedge(600, noise=0.01)
            table = pd.DataFrame({"u": data.u, "y": data.output})
            return table, Identify, {**signals, "na": 1, "nb": 1, "holdout": 0.25}
        case Example.SEGMENT:
            data = datasets.make_jumping_arx()
            table = pd.DataFrame({"u": data.u, "y": data.output})
            return table, Segment, {**signals, "na": 2}
