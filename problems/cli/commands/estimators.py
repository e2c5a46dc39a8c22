"""Setting an estimator's parameters from a command's options."""

from dataclasses import fields
from importlib import import_module
from typing import Any

from ..options import Writing

# The options that are parameters of estimators, and their names there.
_SAME = ("affine", "dim", "kernel", "lam", "na", "nb", "nk", "switch_on", "max_hinges", "detrend")
_PARAMETERS = {
    **{name: name for name in _SAME},
    **{name: f"n_{name}" for name in ("clusters", "modes", "jobs")},
    **{f"no_{name}": name for name in ("refine", "despike")},
    "seed": "random_state",
}


def configured(name: str, options: Writing, what: str, **settings: Any) -> Any:
    """Make an estimator, with every option that was given. ``what`` names it in messages."""
    model = getattr(import_module("...", __package__), name)(**settings)
    defaults = model.get_params()
    for field in fields(options):
        value, parameter = getattr(options, field.name), _PARAMETERS.get(field.name)
        option = "--" + field.name.replace("_", "-")
        if parameter and value != field.default:
            if parameter not in defaults:
                raise ValueError(f"{what} takes no {option}.")
            model.set_params(**{parameter: False if option.startswith("--no-") else value})
        elif value is None and defaults.get(parameter) is not None:
            raise ValueError(f"{what} needs {option}.")
    return model
