"""Consensus ADMM over the edges that join the parts of a graph."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from math import inf
from typing import Any

import numpy as np

from ..arrays import Array, flat, inner, norm, ratio
from ..solvers.state import Engine, Gap
from ..term import Term
from . import worker
from .pool import Pool

# A part iterates this often in a round, and longer after ρ has changed, to adapt its own penalties.
_INNER, _FIRST_INNER = 5, 40
_RELAXATION = 1.6
# ρ is balanced as in the other engines: so that x and y travel alike.
_FIRST_REBALANCE, _MAX_FACTOR = 4, 10.0
_TEST_SHARE, _LEAST_INTERVAL = 0.15, 4


@dataclass(frozen=True)
class Round:
    """The futures of the parts' states, z and y on the cut edges, and the gap if it was tested."""

    states: list[Any]
    split: Array
    dual: Array
    gap: Gap | None
    is_done: bool


def rounds(pool: Pool, cut: Term, engine: Engine, tol: float, last: float = inf) -> Iterator[Round]:
    """Yield the rounds, where each cut edge (k, l) has copies z of x at its two ends::

    x ← argmin over each part of its objective + Σ ρ/2·‖x − z + u‖² at its ends
    v ← α·x + (1 − α)·z + u
    z ← argmin w‖zₖ − zₗ‖ + ρ/2·‖z − v‖²
    u ← v − z
    """  # noqa: D400

    def advance(states: list[Any], rho: Array, targets: Array, n_inner: int) -> tuple[Any, Array]:
        ends = np.column_stack([rho, rho]), targets
        states = pool.each(worker.advance, states, engine, n_inner, ends=ends)
        return states, pool.joined(pool.client.gather(pool.each(worker.at_ends, states)))

    # The parts by themselves show the scale of the differences.
    u = np.zeros((len(pool.part_of), 2, pool.width))
    states, z = advance([None] * len(pool.shards), u[:, 0, 0], u, _FIRST_INNER)
    spread = np.median(np.abs(z[:, 0] - z[:, 1])) if z.size else 0.0
    level, anchor, due = 1 / (spread or 1.0), (z, u[:, 0]), _FIRST_REBALANCE
    rho, n_inner, next_test = _penalties(cut, u[:, 0], level), _FIRST_INNER, 1

    for number in count(1):
        states, x = advance(states, rho, z - u, n_inner)
        v = _RELAXATION * (x - z) + z + u
        difference = v[:, 0] - v[:, 1]
        split = cut.function.minimise(flat(difference), 2 * cut.weight / rho).reshape(u[:, 0].shape)
        dual = rho[:, None] / 2 * (difference - split)
        u = _at_ends(dual / rho[:, None])
        z, n_inner, gap = v - u, _INNER, None

        if number >= min(next_test, last):
            gap = _gap(pool, states, cut, dual, tol)
            next_test = number + max(int(_TEST_SHARE * number), _LEAST_INTERVAL)
        yield Round(states, split, dual, gap, gap is not None and gap.error <= tol)
        if number == last:
            return
        if number == due:
            root = np.sqrt(rho)[:, None]
            lead = ratio(norm((dual - anchor[1]) / root), norm((x - anchor[0]) * root[:, None]))
            level *= np.clip(lead, 1 / _MAX_FACTOR, _MAX_FACTOR)
            rho, anchor, due, n_inner = (
                _penalties(cut, split, level),
                (x, dual),
                2 * due,
                _FIRST_INNER,
            )
            u = _at_ends(dual / rho[:, None])


def _at_ends(rows: Array) -> Array:
    return np.stack([rows, -rows], axis=1)


def _penalties(cut: Term, split: Array, level: float) -> Array:
    """Return the norm's stiffness for each edge. An edge without weight gets a negligible one."""
    if not split.size:
        return np.empty(0)
    rho = cut.weight * cut.function.stiffness(flat(split), level).reshape(len(split), -1).mean(
        axis=1
    )
    return np.asarray(np.maximum(rho, 1e-14 * (rho.max() or level)))


def _gap(pool: Pool, states: list[Any], cut: Term, dual: Array, tol: float) -> Gap:
    """Add the parts' gaps under the cut's duals to the cut's own, w‖xₖ − xₗ‖ − ⟨y, xₖ − xₗ⟩."""
    parts = pool.client.gather(pool.each(worker.certify, states, tol, ends=[_at_ends(dual)]))
    ends = pool.joined(part.ends for part in parts)
    difference = flat(ends[:, 0] - ends[:, 1])
    penalty = cut.weight * cut.function(difference)
    objective, own = (
        penalty + sum(part.objective for part in parts),
        penalty - inner(flat(dual), difference),
    )
    proof = Gap(objective, own + sum(part.proved for part in parts))
    gap = own + sum(min(part.proved, part.estimated) for part in parts)
    if proof.error <= tol:
        return proof
    return Gap(objective, gap * (gap > sum(part.rounding for part in parts)), proved=False)
