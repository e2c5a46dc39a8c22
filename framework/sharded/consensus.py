"""Consensus ADMM over the edges that join the parts of a graph."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from math import inf
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, flat, inner, norm, ratio
from ..solvers.state import Engine, Gap, State
from ..term import Term
from . import worker
from .pool import Pool

# A part iterates this often in a round, and longer after ρ has changed, to adapt its own penalties.
_INNER, _FIRST_INNER = 4, 10
_RELAXATION = 1.6
# ρ starts at this multiple of the inverse of a typical difference, and is then balanced so that x
# and y travel alike. Each change costs the parts a factorisation, so the intervals triple.
_FIRST_LEVEL, _FIRST_REBALANCE, _MAX_FACTOR = 10.0, 4, 10.0
# A test costs a few rounds. It waits this share of the run, and longer while the cut's gap is open.
_TEST_SHARE, _PATIENCE = 0.1, 4


class Start(NamedTuple):
    """The state of each part, and y on the cut edges."""

    states: list[State]
    dual: Array


@dataclass(frozen=True)
class Round:
    """The futures of the parts' states, z and y on the cut edges, and the gap if it was tested."""

    number: int
    states: list[Any]
    split: Array
    dual: Array
    gap: Gap | None


def rounds(
    pool: Pool, cut: Term, engine: Engine, tol: float, start: Start | None = None, last: float = inf
) -> Iterator[Round]:
    """Yield the rounds, where each cut edge (k, l) has copies z of x at its two ends::

    x ← argmin over each part of its objective + Σ ρ/2·‖x − z + u‖² at its ends
    v ← α·x + (1 − α)·z + u
    z ← argmin w‖zₖ − zₗ‖ + ρ/2·‖z − v‖²
    u ← v − z
    """  # noqa: D400

    def at_ends(states: list[Any]) -> Array:
        return pool.joined(pool.client.gather(pool.each(worker.at_ends, states)))

    def advance(states: list[Any], rho: Array, targets: Array, n_inner: int) -> list[Any]:
        ends = np.column_stack([rho, rho]), targets
        return pool.each(worker.advance, states, engine, n_inner, ends=ends)

    # The parts by themselves show the scale of the differences.
    split = dual = np.zeros((len(pool.part_of), pool.width))
    states = advance([None] * len(pool.shards), dual[:, 0], _opposed(dual), _FIRST_INNER)
    z = at_ends(states)
    spread = np.median(np.abs(z[:, 0] - z[:, 1])) if z.size else 0.0
    level = _FIRST_LEVEL / (spread or 1.0)
    if start is not None:
        states, z, dual = start.states, at_ends(start.states), start.dual
        split = z[:, 0] - z[:, 1]
    rho, n_inner, anchor = _penalties(cut, split, level), _FIRST_INNER, (z, dual)
    next_rebalance, next_test, size = _FIRST_REBALANCE, 1, inf

    for number in count(1):
        u = _opposed(dual / rho[:, None])
        states = advance(states, rho, z - u, n_inner)
        x = at_ends(states)
        v = _RELAXATION * (x - z) + z + u
        difference = v[:, 0] - v[:, 1]
        split = cut.function.minimise(flat(difference), 2 * cut.weight / rho).reshape(dual.shape)
        dual = rho[:, None] / 2 * (difference - split)
        z, n_inner, gap = v - _opposed(dual / rho[:, None]), _INNER, None

        is_near = _on_cut(cut, x, dual)[1] <= tol * size
        if number >= min(next_test * (1 if is_near else _PATIENCE), last):
            gap = _gap(pool, states, cut, dual, tol)
            size, next_test = abs(gap.objective), number + 1 + int(_TEST_SHARE * number)
        yield Round(number, states, split, dual, gap)
        if number == next_rebalance:
            root = np.sqrt(rho)[:, None]
            lead = ratio(norm((dual - anchor[1]) / root), norm((x - anchor[0]) * root[:, None]))
            level *= np.clip(lead, 1 / _MAX_FACTOR, _MAX_FACTOR)
            rho, n_inner, anchor = _penalties(cut, split, level), _FIRST_INNER, (x, dual)
            next_rebalance *= 3


def _opposed(rows: Array) -> Array:
    """Give the first end of each edge its row, and the second end the negative."""
    return np.stack([rows, -rows], axis=1)


def _penalties(cut: Term, split: Array, level: float) -> Array:
    """Return the norm's stiffness for each edge. An edge without weight gets a negligible one."""
    if not split.size:
        return np.empty(0)
    stiffness = cut.function.stiffness(flat(split), level).reshape(len(split), -1)
    rho = cut.weight * stiffness.mean(axis=1)
    return np.asarray(np.maximum(rho, 1e-14 * (rho.max() or level)))


def _on_cut(cut: Term, ends: Array, dual: Array) -> tuple[float, float]:
    """Return the cut's penalty w‖xₖ − xₗ‖, and its share of the gap: that less ⟨y, xₖ − xₗ⟩."""
    difference = flat(ends[:, 0] - ends[:, 1])
    penalty = cut.weight * cut.function(difference)
    return penalty, penalty - inner(flat(dual), difference)


def _gap(pool: Pool, states: list[Any], cut: Term, dual: Array, tol: float) -> Gap:
    """Add the parts' gaps under the cut's duals to the cut's own."""
    parts = pool.client.gather(pool.each(worker.certify, states, tol, ends=[_opposed(dual)]))
    penalty, own = _on_cut(cut, pool.joined(part.ends for part in parts), dual)
    objective = penalty + sum(part.objective for part in parts)
    proof = Gap(objective, own + sum(part.proved for part in parts))
    gap = own + sum(min(part.proved, part.estimated) for part in parts)
    if proof.error <= tol:
        return proof
    return Gap(objective, gap * (gap > sum(part.rounding for part in parts)), proved=False)
