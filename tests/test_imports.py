"""Imports run one way: cli → plots, persistence → estimators → specs → framework."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import proxfuse

ROOT = Path(__file__).parents[1]
LAYERS = {"specs": 1, "datasets": 1, "plots": 3, "persistence": 3, "cli": 4}
ESTIMATORS = 2


def layer(module):
    parts = module.split(".")
    if parts[:2] != ["proxfuse", "problems"]:
        return 0
    return LAYERS.get(parts[2], ESTIMATORS) if len(parts) > 2 else max(LAYERS.values())


def imports():
    """Yield each importing package with the full name of what it imports."""
    for folder, name in [("framework", "proxfuse"), ("problems", "proxfuse.problems")]:
        for path in (ROOT / folder).rglob("*.py"):
            module = ".".join([name, *path.relative_to(ROOT / folder).with_suffix("").parts])
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Import):
                    yield from ((module, alias.name) for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    relative = "." * node.level + (node.module or "")
                    source = resolve_name(relative, module.rpartition(".")[0])
                    yield from ((module, f"{source}.{alias.name}") for alias in node.names)


IMPORTS = list(imports())


def test_no_module_imports_from_a_higher_layer():
    assert {layer(module) for module, _ in IMPORTS} == set(range(5))
    assert [(module, name) for module, name in IMPORTS if layer(name) > layer(module)] == []


def test_problems_use_only_the_public_names_of_the_framework():
    used = {
        name.removeprefix("proxfuse.")
        for module, name in IMPORTS
        if layer(module) > 0 and name.startswith("proxfuse.") and layer(name) == 0
    }
    assert used
    assert used <= set(proxfuse.__all__)


def test_the_folders_are_never_imported_by_their_own_names():
    assert [pair for pair in IMPORTS if pair[1].split(".")[0] in {"framework", "problems"}] == []
