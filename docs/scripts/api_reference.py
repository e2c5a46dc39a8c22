"""Write docs/api.md from the public names' signatures and docstrings."""

import inspect
from collections import defaultdict
from pathlib import Path

import proxfuse
from proxfuse import problems

HEADER = """# API reference

`help(name)` gives each one's formula, parameters and an example. This page is written by
`docs/scripts/api_reference.py`.
"""
SECTIONS = {
    "proxfuse.problem": "Problems",
    "proxfuse.term": "Problems",
    "proxfuse.solvers": "Solving",
    "proxfuse.sharded": "Solving",
    "proxfuse.losses": "Losses",
    "proxfuse.prox": "Functions",
    "proxfuse.operators": "Operators",
    "proxfuse.graphs": "Graphs",
    "proxfuse.problems.specs": "Specs",
    "proxfuse.problems.clustering": "Subspaces",
    "proxfuse.problems.pipeline": "The pipeline",
    "proxfuse.problems.regression": "Regression",
    "proxfuse.problems.sysid": "Hybrid systems",
    "proxfuse.problems.persistence": "Saved models",
}


def signature(name, item):
    try:
        parameters = inspect.signature(item).parameters.values()
    except ValueError:
        return name
    if isinstance(item, type) and (hasattr(item, "__members__") or name == "Engine"):
        return name
    bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    return f"{name}{inspect.Signature(bare)}"


def tables(package):
    rows = defaultdict(list)
    for name in dir(package):
        item = getattr(package, name)
        if name[0] != "_" and callable(item) and item.__module__.startswith("proxfuse"):
            titles = (
                t
                for prefix, t in SECTIONS.items()
                if f"{item.__module__}.".startswith(f"{prefix}.")
            )
            summary = " ".join(inspect.getdoc(item).split("\n\n")[0].split()).replace("|", r"\|")
            rows[next(titles, "Helpers")].append(f"| `{signature(name, item)}` | {summary} |")
    yield f"\n## `{package.__name__}`"
    for title in dict.fromkeys([*SECTIONS.values(), "Helpers"]):
        if rows[title]:
            yield f"\n### {title}" if sum(map(bool, rows.values())) > 1 else ""
            yield "\n".join(["\n| Name | Summary |", "|---|---|", *rows[title]])


def page():
    packages = proxfuse, problems, problems.datasets, problems.plots
    parts = (part for package in packages for part in tables(package) if part)
    return HEADER + "\n".join(parts) + "\n"


if __name__ == "__main__":
    (Path(__file__).parents[1] / "api.md").write_text(page(), encoding="utf-8")
