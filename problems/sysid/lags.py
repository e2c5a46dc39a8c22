"""The regressors of an ARX model: which lagged signals they hold, and what they are called."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from proxfuse import Array, Indices

from ..pipeline.scaling import Scaling

Variable: TypeAlias = str | Mapping[str, float]


@dataclass(frozen=True)
class Lags:
    """φ[t] = (y[t−1], …, y[t−na], and for each input u[t−nk], …, u[t−nk−nb+1]).

    Attributes
    ----------
    na : int
    nb, nk : tuple of int
        One entry for each input.
    outputs, inputs : tuple of str
        The signals' names. A table of signals has the outputs' columns, then the inputs'.

    Examples
    --------
    >>> Lags(2, (1,), (3,), ("y",), ("u",)).names
    ['y[t-1]', 'y[t-2]', 'u[t-3]']
    """

    na: int
    nb: tuple[int, ...]
    nk: tuple[int, ...]
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]

    @property
    def terms(self) -> list[tuple[int, int]]:
        """The signal and the lag of each regressor."""
        n_outputs = len(self.outputs)
        fed = [(signal, lag) for lag in range(1, self.na + 1) for signal in range(n_outputs)]
        return fed + [
            (signal, lag)
            for signal, (nb, nk) in enumerate(zip(self.nb, self.nk, strict=True), n_outputs)
            for lag in range(nk, nk + nb)
        ]

    @property
    def signals(self) -> Indices:
        """The signal of each regressor."""
        return np.array([signal for signal, _ in self.terms], np.intp)

    @property
    def n_regressors(self) -> int:
        """The length of φ."""
        return self.n_fed + sum(self.nb)

    @property
    def n_fed(self) -> int:
        """The number of lagged outputs."""
        return self.na * len(self.outputs)

    @property
    def longest(self) -> int:
        """The longest lag."""
        return max([self.na] + [nk + nb - 1 for nb, nk in zip(self.nb, self.nk, strict=True) if nb])

    @property
    def names(self) -> list[str]:
        """The name of each regressor."""
        signals = self.outputs + self.inputs
        return [signals[signal] + (f"[t-{lag}]" if lag else "[t]") for signal, lag in self.terms]

    def regressors(self, table: Array, samples: int | Indices) -> Array:
        """Return φ[t] for each t of ``samples``, or for each t from that number on."""
        times = samples if isinstance(samples, np.ndarray) else np.arange(samples, len(table))
        regressors = np.empty((len(times), self.n_regressors))
        for column, (signal, lag) in enumerate(self.terms):
            regressors[:, column] = table[times - lag, signal]
        return regressors

    def scalings(self, signals: Scaling) -> tuple[Scaling, Scaling]:
        """Return the scalings of the regressors and of the outputs."""
        columns = self.signals, np.arange(len(self.outputs))
        regressors, outputs = (Scaling(signals.centre[c], signals.scale[c]) for c in columns)
        return regressors, outputs

    def variables(self, depth: int | None = None) -> dict[str, Array]:
        """Return weights on φ, by name, of the regressors and their successive differences.

        Only a signal's ``depth`` most recent differences are listed.
        """
        variables = dict(zip(self.names, np.eye(self.n_regressors), strict=True))
        names = np.array(self.names, object)
        for signal in np.unique(self.signals):
            own = names[self.signals == signal]
            for newer, older in list(pairwise(own))[:depth]:
                variables[f"{newer} - {older}"] = variables[newer] - variables[older]
        return variables

    def weights(self, variables: Sequence[Variable]) -> Array | None:
        """Return a row of weights on φ for each variable, or None if φ lacks one of them."""
        known = {_squeezed(name): row for name, row in self.variables().items()}
        sums = [{v: 1.0} if isinstance(v, str) else v for v in variables]
        if any(_squeezed(name) not in known for terms in sums for name in terms):
            return None
        zero = np.zeros(self.n_regressors)
        return np.array([sum((w * known[_squeezed(n)] for n, w in s.items()), zero) for s in sums])


def brief(orders: tuple[int, ...]) -> int | tuple[int, ...]:
    """Return one number if all the inputs share it."""
    return orders[0] if len(set(orders)) == 1 else orders


def _squeezed(name: str) -> str:
    return str(name).replace(" ", "")
