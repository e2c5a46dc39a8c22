"""A PWARX model as a recursion on a state of past signals, and a stepper that runs it online."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from proxfuse import Array, Indices

from ..identified import Identified
from ..model import Dynamics


@dataclass(frozen=True)
class Realisation:
    """y[t] = dynamics(x[t], u[t]), and x[t+1] is a selection from (x[t], u[t], y[t]).

    Attributes
    ----------
    dynamics : Dynamics
        On (x, u, 1), in the user's units.
    terms : list of (int, int)
        The signal and the lag of each entry of x: the past outputs, and then the past inputs.
    regressors : ndarray of int
        The entry of (x, u) that each regressor is.
    sources : ndarray of int
        The entry of (x, u, y) that each entry of the next state is.
    outputs, inputs : tuple of str
    """

    dynamics: Dynamics
    terms: list[tuple[int, int]]
    regressors: Indices
    sources: Indices
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]

    @classmethod
    def of(cls, model: Identified) -> Self:
        """Realise a model with the past signals as the state."""
        lags = model.lags
        outputs, inputs = np.split(np.arange(len(lags.outputs + lags.inputs)), [len(lags.outputs)])
        terms = lags.terms[: lags.n_fed] + [
            (int(signal), lag)
            for signal, nb, nk in zip(inputs, lags.nb, lags.nk, strict=True)
            for lag in range(1, nk + nb if nb else 0)
        ]
        place = {term: i for i, term in enumerate(terms + [(s, 0) for s in (*inputs, *outputs)])}
        regressors = np.array([place[term] for term in lags.terms], np.intp)
        sources = np.array([place[signal, lag - 1] for signal, lag in terms], np.intp)
        selection = np.zeros((len(regressors) + 1, len(terms) + len(inputs) + 1))
        selection[range(len(selection)), [*regressors, -1]] = 1
        dynamics = model.unscaled.composed(selection)
        return cls(dynamics, terms, regressors, sources, lags.outputs, lags.inputs)

    @property
    def states(self) -> tuple[str, ...]:
        """The names of the entries of x."""
        return tuple(f"{(self.outputs + self.inputs)[s]}[t-{lag}]" for s, lag in self.terms)


class Stepper:
    """Advances a model one sample at a time. `PWARX.stepper` makes one.

    Attributes
    ----------
    state : ndarray
        The past outputs and inputs, in the order of ``to_state_space().states``.
    """

    def __init__(self, system: Realisation, table: Array) -> None:
        self.system = system
        self.state: Array = np.array([table[-lag, signal] for signal, lag in system.terms], float)

    def step(self, u: ArrayLike = (), y: ArrayLike | None = None) -> Array:
        """Return the model's y[t] for the input u[t], and go on to t + 1.

        A measured ``y`` takes the place of the model's in the state, except where it is NaN.
        """
        system, now = self.system, np.ravel(np.asarray(u, float))
        if len(now) != len(system.inputs) or not np.isfinite(now).all():
            raise ValueError(
                f"u needs a finite value for each of {list(system.inputs)}, not {now}."
            )
        known = np.append(self.state, now)
        law = system.dynamics.laws_in(system.dynamics.cell_of(known[None]))[0]
        output = law[:, :-1] @ known + law[:, -1]
        measured = output if y is None else np.asarray(y, float).reshape(output.shape)
        self.state = np.append(known, np.where(np.isnan(measured), output, measured))[
            system.sources
        ]
        return np.asarray(output)
