"""The only classes that a model file can name."""

from dataclasses import dataclass, is_dataclass
from importlib import import_module
from typing import Any, NoReturn

import proxfuse

from .families import FAMILIES

_GRAPHS = ("AngleDistanceKernel", "AngleKernel", "CosineKernel", "GaussianKernel", "Graph")

# The family of each estimator, and the module of each record.
ESTIMATORS = {name: family for family in FAMILIES for name in family.ESTIMATORS}
RECORDS = {
    **dict.fromkeys(_GRAPHS, "proxfuse"),
    "UnsavedFunction": __name__,
    **{
        name: f"..{module}"
        for family in FAMILIES
        for module, names in family.RECORDS.items()
        for name in names
    },
}


@dataclass(frozen=True)
class UnsavedFunction:
    """Stands for a parameter that was a Python function, which a file without code cannot hold."""

    name: str

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Say how to put the function back."""
        raise ValueError(
            f"The function {self.name} was not saved with this model. Give it again by set_params."
        )


def allowed_class(name: str) -> Any:
    """Return the class that a file calls ``name``, or None if it is not on the list."""
    if name in dir(proxfuse) and name not in RECORDS:
        return cls if _is_engine(cls := getattr(proxfuse, name)) else None
    module = ".." if name in ESTIMATORS else RECORDS.get(name)
    return getattr(import_module(module, __package__), name, None) if module else None


def _is_engine(cls: type) -> bool:
    """Tell whether a class is an engine that consists of settings; `Sharded` holds a cluster."""
    return is_dataclass(cls) and hasattr(cls, "states") and cls.__name__ != "Sharded"
