"""Every docstring example runs.

The modules are imported by their installed names: pytest's own collector would load a second copy
under the names of the folders, and spoil Numba's cache.
"""

import doctest
import importlib
import inspect
from pathlib import Path

import pytest

import proxfuse
import proxfuse.problems

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def modules_with_examples():
    for package in (proxfuse, proxfuse.problems):
        root = Path(package.__file__).parent
        for path in sorted(root.rglob("*.py")):
            if ">>>" in path.read_text(encoding="utf-8"):
                parts = path.relative_to(root).with_suffix("").parts
                yield ".".join([package.__name__, *parts]).removesuffix(".__init__")


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(importlib.import_module(name), optionflags=FLAGS)
    assert attempted > 0
    assert failed == 0


@pytest.mark.parametrize("package", [proxfuse, proxfuse.problems])
def test_public_names_have_an_example(package):
    public = {name: getattr(package, name) for name in package.__all__}
    documented = {
        name: item.__doc__ or ""
        for name, item in public.items()
        if (inspect.isfunction(item) or inspect.isclass(item))
        and item.__module__.startswith("proxfuse")
        and not name.endswith(("Error", "Warning"))
    }
    assert [name for name, text in documented.items() if ">>>" not in text] == []
