"""A PWARX model over a horizon as mixed-integer linear constraints, by the big-M method."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint

from proxfuse import Array, Indices

from ..model import Dynamics
from .realisation import Realisation


@dataclass(frozen=True)
class MixedIntegerForm:
    """Constraints that a vector v meets if and only if it is a run of the model within the bounds.

    ``constraints``, ``integrality`` and ``bounds(state)`` are arguments of `scipy.optimize.milp`.

    Attributes
    ----------
    constraints : LinearConstraint
    integrality : ndarray
        One for a binary, of which each step has one for each hinge or mode.
    lower, upper : ndarray
    x : ndarray of shape (n_states,)
        Where v holds the first state.
    u, y : ndarray of shape (horizon, n_inputs) and (horizon, n_outputs)
        Where v holds the inputs and outputs of each step.
    """

    constraints: LinearConstraint
    integrality: Array
    lower: Array
    upper: Array
    x: Indices
    u: Indices
    y: Indices

    def bounds(self, state: ArrayLike) -> Bounds:
        """Return the bounds on v for runs from a given state, such as a stepper's."""
        lower, upper = self.lower.copy(), self.upper.copy()
        if not np.all((lower[self.x] <= state) & (state <= upper[self.x])):
            raise ValueError(
                f"The state {state!r} lies outside the bounds that the constraints were made for. "
                "Give wider bounds to to_mixed_integer."
            )
        lower[self.x] = upper[self.x] = state
        return Bounds(lower, upper)


def mixed_integer_form(system: Realisation, horizon: int, limits: Array) -> MixedIntegerForm:
    """Chain the constraints of one step. ``limits`` bounds each output and then each input."""
    n_states, n_inputs, n_outputs = len(system.terms), len(system.inputs), len(system.outputs)
    signals = [signal for signal, _ in system.terms] + np.roll(
        range(limits.shape[1]), n_inputs
    ).tolist()
    box = limits[:, signals]
    rows, extra = (_modes if len(system.dynamics.scores) else _hinges)(system.dynamics, box)
    rows /= np.abs(rows[:, :-1]).max(axis=1, keepdims=True)
    own = np.hstack([box[:, n_states:], extra])
    places = n_states + np.arange(horizon * own.shape[1]).reshape(horizon, -1)
    # A later state is made of earlier inputs and outputs, so it needs no variables of its own.
    state, blocks, size = np.arange(n_states), [], n_states + places.size
    for step in places:
        columns = np.append(state, step)
        blocks.append(
            sparse.csr_array(rows[:, :-1]) @ sparse.eye_array(size, format="csr")[columns]
        )
        state = columns[system.sources]
    integrality = np.zeros(size, int)
    integrality[places[:, n_inputs + n_outputs + len(system.dynamics.gates) :]] = 1
    lower, upper = np.hstack([box[:, :n_states], np.tile(own, horizon)])
    u, y, _ = np.split(places, [n_inputs, n_inputs + n_outputs], axis=1)
    return MixedIntegerForm(
        LinearConstraint(sparse.vstack(blocks), -np.inf, np.tile(-rows[:, -1], horizon)),
        integrality,
        lower,
        upper,
        np.arange(n_states),
        u,
        y,
    )


def _hinges(model: Dynamics, box: Array) -> tuple[Array, Array]:
    """Return rows r with r·(x, u, y, z, δ, 1) ≤ 0, and the bounds of z and δ.

    With m ≤ g ≤ M, z = max(0, g) is 0 ≤ z, g ≤ z, z ≤ Mδ and z ≤ g − m(1 − δ).
    """
    count = len(model.gates)
    known, y, z, on, one = _variables(model, count, count)
    gates, errors = model.gates @ known, y - model.laws[0] @ known - model.gains.T @ z
    least, most = -_largest(-gates, box), _largest(gates, box)
    rows = [errors, -errors, gates - z, z - most * on, z - gates + least * (one - on)]
    return np.vstack(rows), np.array([np.zeros(2 * count), np.append(most, np.ones(count))])


def _modes(model: Dynamics, box: Array) -> tuple[Array, Array]:
    """Return rows r with r·(x, u, y, δ, 1) ≤ 0, and the bounds of δ.

    One δ is set. Its mode has the largest score, and its law holds.
    """
    count = len(model.laws)
    known, y, _, on, one = _variables(model, 0, count)
    rows = [on.sum(axis=0) - one, one - on.sum(axis=0)]
    for mode in range(count):
        errors = y - model.laws[mode] @ known
        leads = (np.delete(model.scores, mode, axis=0) - model.scores[mode]) @ known
        conditions = np.vstack([errors, -errors, leads])
        rows.append(conditions - _largest(conditions, box) * (one - on[mode]))
    return np.vstack(rows), np.outer([0, 1], np.ones(count))


def _variables(model: Dynamics, n_heights: int, n_binaries: int) -> tuple[Array, ...]:
    """Return the rows that select (x, u, 1), y, the hinges' heights, the binaries and the 1."""
    ends = np.cumsum([model.laws.shape[2] - 1, model.laws.shape[1], n_heights, n_binaries])
    known, *others, one = np.split(np.eye(ends[-1] + 1), ends)
    return np.vstack([known, one]), *others, one


def _largest(rows: Array, box: Array) -> Array:
    """Return a column of each row's maximum over a box of (x, u, y), or zero if that is less."""
    corners = rows[:, None, : box.shape[1]] * box
    return np.asarray(np.maximum(corners.max(axis=1).sum(axis=1) + rows[:, -1], 0)[:, None])
