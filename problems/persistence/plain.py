"""Estimators and records as the plain data that a file holds, which is what a migration edits."""

from dataclasses import dataclass
from typing import Any


@dataclass
class Record:
    """A frozen dataclass by name. The class need not exist any more."""

    type: str
    fields: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]


@dataclass
class Saved:
    """An estimator by name, with its constructor's arguments and its fitted attributes."""

    type: str
    parameters: dict[str, Any]
    fitted: dict[str, Any]
