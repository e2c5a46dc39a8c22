"""A PWARX model in piecewise-affine state-space form, and its equilibria."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np

from proxfuse import Array, Indices

from ....models.partition import Region
from ..identified import Identified
from .realisation import Realisation

# The matrices A of all modes may hold this many numbers. A long dead time makes many states.
_MOST_ENTRIES = 10**8
# Scaled signals that differ by less than this are the same equilibrium.
_TOLERANCE = 1e-7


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
    dt : float or None
        The sample time, if the record had times.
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
    dt: float | None

    def to_control(self, mode: int = 0, dt: float | bool | None = None) -> Any:
        """Return one mode's A, B, C and D as a ``control.StateSpace`` with sampling time ``dt``."""
        dt = (self.dt or True) if dt is None else dt
        if not dt > 0:
            raise ValueError(f"The model is discrete in time, so dt must be positive, not {dt}.")
        try:
            import control
        except ImportError as error:
            message = "Export needs python-control: pip install control."
            raise ImportError(message) from error
        matrices = (matrix[mode] for matrix in (self.A, self.B, self.C, self.D))
        # python-control keeps the dot for the signals of subsystems.
        inputs, outputs = ([n.replace(".", "_") for n in ns] for ns in (self.inputs, self.outputs))
        return control.ss(*matrices, dt, inputs=inputs, outputs=outputs)

    def mat_bytes(self) -> bytes:
        """Return a MATLAB file: the struct array ``modes``, the names and ``Ts`` (or -1)."""
        from scipy.io import savemat

        modes = np.empty(len(self.A), [(name, object) for name in "ABfCDgHh"])
        for k, region in enumerate(self.regions):
            affine = self.A[k], self.B[k], self.f[k], self.C[k], self.D[k], self.g[k]
            modes[k] = (*affine, region.H, region.h)
        names = {
            key: np.array(getattr(self, key), object) for key in ("states", "inputs", "outputs")
        }
        file, content = io.BytesIO(), {"modes": modes, "Ts": self.dt or -1.0, **names}
        savemat(file, content, do_compression=True, oned_as="column")
        return file.getvalue()


@dataclass(frozen=True)
class Equilibrium:
    """Constant inputs ``u`` and outputs ``y`` that a model holds, and its poles there.

    ``PWARX.linearise`` gives the dynamics around it.
    """

    u: Array
    y: Array
    mode: int
    poles: Array

    @property
    def is_stable(self) -> bool:
        """Whether all the poles lie inside the unit circle."""
        return bool((np.abs(self.poles) < 1).all())


def state_space(model: Identified, cells: Indices, dt: float | None) -> StateSpacePWA:
    """Return the state-space form with a mode for each of ``cells``."""
    system = Realisation.of(model)
    n_states, width = len(system.terms), system.dynamics.laws.shape[2]
    if len(cells) * width**2 > _MOST_ENTRIES:
        raise ValueError(
            f"{len(cells):,} modes of {n_states:,} states are too large for dense matrices. Lower "
            "max_hinges, or shift the input by its dead time before fitting."
        )
    laws, known = system.dynamics.laws_in(cells), np.eye(width - 1, width)
    nexts = np.hstack([np.broadcast_to(known, (len(cells), *known.shape)), laws])[:, system.sources]
    (A, B, f), (C, D, g) = (np.split(matrix, [n_states, -1], axis=2) for matrix in (nexts, laws))
    regions = [Region(r.H @ known[system.regressors, :-1], r.h) for r in model.regions_of(cells)]
    names = system.states, system.inputs, system.outputs
    return StateSpacePWA(A, B, f[..., 0], C, D, g[..., 0], regions, *names, dt)


def equilibria(model: Identified, point: Array) -> list[Equilibrium]:
    """Return the isolated equilibria with the values of (y, u) in ``point`` that are not NaN.

    Each cell's law gives one linear system, whose solution counts if the model holds it.
    """
    n_outputs, free, start = len(model.lags.outputs), np.isnan(point), model.scaling.apply(point)
    start[free] = 0
    lift = np.eye(len(point))[model.lags.signals]

    def imbalances(cells: Indices) -> tuple[Array, Array]:
        laws = model.dynamics.laws_in(cells)
        return laws[..., :-1] @ lift - np.eye(n_outputs, len(point)), laws[..., -1]

    slopes, offsets = imbalances(model.all_cells)
    regular = np.linalg.svd(slopes[..., free], compute_uv=False)[:, -1] > _TOLERANCE
    points = np.tile(start, (regular.sum(), 1))
    right = -(slopes @ start + offsets)[regular, :, None]
    points[:, free] = np.linalg.solve(slopes[regular][..., free], right)[..., 0]
    slopes, offsets = imbalances(model.dynamics.cell_of(points @ lift.T))
    points = points[
        np.abs(np.einsum("kos,ks->ko", slopes, points) + offsets).max(axis=1) < _TOLERANCE
    ]
    found: list[Array] = []
    for scaled in points[np.argsort(np.linalg.norm(points, axis=1))]:
        if not any(np.allclose(scaled, other, atol=_TOLERANCE) for other in found):
            found.append(scaled)
    values = np.where(free, model.scaling.undo(np.reshape(found, (-1, len(point)))), point)
    return [
        Equilibrium(row[n_outputs:], row[:n_outputs], int(mode), model.poles(model.all_cells[mode]))
        for row, mode in zip(values, model.modes(values @ lift.T), strict=True)
    ]
