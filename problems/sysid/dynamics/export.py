"""A PWARX model in piecewise-affine state-space form."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from proxfuse import Array

from ...models.partition import PiecewiseAffine, Region
from ..lags import Lags


@dataclass(frozen=True)
class StateSpacePWA:
    """x[t+1] = A[k]x + B[k]u + f[k] and y[t] = C[k]x + D[k]u + g[k], in the mode k of (x, u).

    The state holds the past outputs and inputs.

    Attributes
    ----------
    A, B, f, C, D, g : ndarray
        Each has a leading axis for the mode.
    regions : list of Region
        Mode k holds where ``regions[k].H @ [x, u] <= regions[k].h``.
    states, inputs, outputs : tuple of str
        The names of the entries of x, u and y.
    """

    A: Array
    B: Array
    f: Array
    C: Array
    D: Array
    g: Array
    regions: list[Region]
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def to_control(self, mode: int, dt: float | bool = True) -> Any:
        """Return one mode's A, B, C and D as a ``control.StateSpace`` with sampling time ``dt``."""
        try:
            import control
        except ImportError as error:
            message = "Export needs python-control: pip install control."
            raise ImportError(message) from error
        matrices = (matrix[mode] for matrix in (self.A, self.B, self.C, self.D))
        # python-control keeps the dot for the signals of subsystems.
        inputs, outputs = ([n.replace(".", "_") for n in ns] for ns in (self.inputs, self.outputs))
        return control.ss(*matrices, dt, inputs=inputs, outputs=outputs)


def state_space(laws: PiecewiseAffine, regions: list[Region], lags: Lags) -> StateSpacePWA:
    """Realise the laws on φ with the past signals as the state."""
    n_outputs, signals = len(lags.outputs), lags.outputs + lags.inputs
    inputs = range(n_outputs, len(signals))
    depths = [max([lag for s, lag in lags.terms if s == signal], default=0) for signal in inputs]
    states = lags.terms[: lags.n_fed] + [
        (signal, lag) for signal, n in zip(inputs, depths, strict=True) for lag in range(1, n + 1)
    ]
    known = states + [(signal, 0) for signal in inputs]

    def selection(wanted: list[tuple[int, int]], among: list[tuple[int, int]]) -> Array:
        matches = [[term == other for other in among] for term in wanted]
        return np.array(matches, float).reshape(len(wanted), len(among))

    # Each next state is one step younger now: either an entry of (x, u), or the new output.
    younger = [(signal, lag - 1) for signal, lag in states]
    from_output = selection(younger, [(signal, 0) for signal in range(n_outputs)])
    to_regressors = selection(lags.terms, known)
    CD = laws.coef @ to_regressors
    AB = selection(younger, known) + from_output @ CD
    (A, B), (C, D) = (np.split(matrix, [len(states)], axis=2) for matrix in (AB, CD))
    return StateSpacePWA(
        *(A, B, laws.intercept @ from_output.T, C, D, laws.intercept),
        [Region(region.H @ to_regressors, region.h) for region in regions],
        tuple(f"{signals[signal]}[t-{lag}]" for signal, lag in states),
        lags.inputs,
        lags.outputs,
    )
