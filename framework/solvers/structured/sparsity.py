"""A sum of norms on x itself, as groups of entries that can be picked out."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array, Indices
from ...operators.blocks import Part
from ...operators.identity import Identity
from ...prox.group_l2 import GroupL2
from ...prox.group_norm import Grouped, GroupNorm
from ...prox.l1 import L1
from ...term import Term


@dataclass(frozen=True)
class Groups:
    """Disjoint groups that cover x. An entry with no penalty is a group with the weight zero."""

    blocks: list[tuple[Indices, GroupNorm]]
    """For each size of group, the members as rows, and their norm with the term's weight in it."""
    size: int

    @classmethod
    def of(cls, term: Term) -> "Groups | None":
        """Describe the term, or return None if it is not of this form."""
        function, operator, first = term.function, term.operator, 0
        if isinstance(operator, Part):
            operator, first = operator.operator, operator.columns.start
        if not (isinstance(operator, Identity) and isinstance(function, GroupNorm | Grouped)):
            return None
        stated: list[tuple[Indices, GroupNorm]]
        if isinstance(function, GroupNorm):
            stated = [(np.arange(operator.shape[0]).reshape(function.n_rows, -1), function)]
        else:
            stated = list(function.blocks)
        blocks, is_free = [], np.ones(term.operator.shape[1], bool)
        for members, norm in stated:
            if norm.dual_norms(np.zeros((1, members.shape[1]))) is None:
                return None
            if type(norm) is L1:
                members, norm = members.reshape(-1, 1), norm.by_entries(members.size)
            blocks.append((first + members, norm.with_weights(term.weight * norm.weights)))
            is_free[blocks[-1][0]] = False
        if is_free.any():
            blocks.append((np.flatnonzero(is_free)[:, None], L1(np.zeros(is_free.sum()))))
        return cls(blocks, len(is_free))

    @property
    def are_euclidean(self) -> bool:
        """Whether each group's norm is its length, as that of a single entry is."""
        return all(type(norm) in (L1, GroupL2) for _, norm in self.blocks)

    def nonzero(self, x: Array) -> Array:
        """Say for each group whether x has a nonzero entry in it."""
        return np.concatenate([x.take(members).any(axis=1) for members, _ in self.blocks])

    def against(self, gradient: Array) -> tuple[Array, Array]:
        """Return each group's dual norm over its weight, and −gradient scaled to at most one."""
        ratios, dual = [], np.empty(self.size)
        for members, norm in self.blocks:
            rows = -gradient.take(members)
            ratios.append(np.full(len(rows), np.inf))
            lengths = np.asarray(norm.dual_norms(rows))
            np.divide(lengths, norm.weights, out=ratios[-1], where=norm.weights > 0)
            dual[members] = rows / np.maximum(ratios[-1], 1)[:, None]
        return np.concatenate(ratios), dual

    def restricted(self, chosen: Array, width: int) -> tuple[Indices, "Groups"]:
        """Return the entries of the chosen groups, and those groups numbered among these entries.

        More groups are marked in ``chosen`` until the entries are whole rows of this width.
        """
        marks = np.split(chosen, np.cumsum([len(members) for members, _ in self.blocks[:-1]]))
        while True:
            is_kept = np.zeros(self.size, bool)
            for (members, _), mark in zip(self.blocks, marks, strict=True):
                is_kept[members[mark]] = True
            whole = np.repeat(is_kept.reshape(-1, width).any(axis=1), width)
            if np.array_equal(whole, is_kept):
                break
            chosen |= self.nonzero(whole)
        places = np.cumsum(is_kept) - 1
        blocks = [
            (places[members[mark]], norm.with_weights(norm.weights[mark]))
            for (members, norm), mark in zip(self.blocks, marks, strict=True)
            if mark.any()
        ]
        return np.flatnonzero(is_kept), Groups(blocks, int(places[-1]) + 1)

    def term(self) -> Term:
        """Return the sum of norms as a term, in its simplest form."""
        blocks = [block for block in self.blocks if block[1].weights.any()] or self.blocks
        (members, norm), whole = blocks[0], Identity((self.size,))
        columns = slice(members.min(), members.min() + members.size)
        if len(blocks) > 1 or not np.array_equal(members.ravel(), np.r_[columns]):
            return Term(Grouped(blocks, self.size), whole)
        if members.size == self.size:
            return Term(norm, whole)
        return Term(norm, Part(Identity((members.size,)), columns, self.size))
