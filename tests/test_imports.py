"""Imports run one way between the folders, and no modules import each other."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import networkx as nx

import proxfuse

ROOT = Path(__file__).parents[1]
PACKAGES = {"framework": "proxfuse", "problems": "proxfuse.problems"}
# A folder may import only from those before it.
FRAMEWORK = "graphs operators prox losses linalg solvers sharded"
PROBLEMS = "specs pipeline models datasets clustering regression sysid plots persistence cli"
ORDER = [f"proxfuse.{name}" for name in FRAMEWORK.split()]
ORDER += [f"proxfuse.problems.{name}" for name in PROBLEMS.split()]
MODULES = {
    ".".join([name, *path.relative_to(ROOT / folder).with_suffix("").parts]): path
    for folder, name in PACKAGES.items()
    for path in (ROOT / folder).rglob("*.py")
}


def imports():
    """Yield each importing module with the full name of what it imports."""
    for module, path in MODULES.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                relative = "." * node.level + (node.module or "")
                source = resolve_name(relative, module.rpartition(".")[0])
                yield from ((module, f"{source}.{alias.name}") for alias in node.names)


IMPORTS = list(imports())


def rank(name):
    return next((n for n, folder in enumerate(ORDER) if f"{name}.".startswith(f"{folder}.")), None)


def test_every_folder_has_its_place():
    folders = {
        f"{name}.{path.parent.name}"
        for folder, name in PACKAGES.items()
        for path in (ROOT / folder).glob("*/__init__.py")
    }
    assert folders == set(ORDER)


def test_no_folder_imports_from_a_later_one():
    ranked = [(module, name) for module, name in IMPORTS if None not in (rank(module), rank(name))]
    assert ranked
    assert [(module, name) for module, name in ranked if rank(name) > rank(module)] == []


def test_no_modules_import_each_other():
    graph = nx.DiGraph(
        (module, target)
        for module, name in IMPORTS
        for target in (name, name.rpartition(".")[0])
        if target in MODULES
    )
    assert len(graph) > len(MODULES) / 2
    assert [group for group in nx.strongly_connected_components(graph) if len(group) > 1] == []


def test_the_framework_knows_nothing_of_the_problems():
    inside = [name for module, name in IMPORTS if not module.startswith("proxfuse.problems")]
    assert [name for name in inside if name.startswith("proxfuse.problems")] == []


def test_problems_use_only_the_public_names_of_the_framework():
    used = {
        name.removeprefix("proxfuse.")
        for module, name in IMPORTS
        if module.startswith("proxfuse.problems") and name.startswith("proxfuse.")
        if not name.startswith("proxfuse.problems")
    }
    assert used
    assert used <= set(proxfuse.__all__)


def test_the_named_losses_need_only_public_names():
    losses = [f"proxfuse.losses.{name}" for name in ("poisson", "multinomial", "quantile", "hinge")]
    used = {name for module, name in IMPORTS if module in losses and name.startswith("proxfuse.")}
    names = {name.rpartition(".")[2] for name in used}
    assert names - set(proxfuse.__all__) == {"signs"}  # Hinge reads its labels as Logistic does.


def test_the_folders_are_never_imported_by_their_own_names():
    assert [pair for pair in IMPORTS if pair[1].split(".")[0] in PACKAGES] == []
