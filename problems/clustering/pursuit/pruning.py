"""Dropping the axes that only hold errors, as spare ones do when ``dim`` is too high."""

from dataclasses import replace

import numpy as np

from proxfuse import Array

from .subspace import RESOLUTION, NoisySubspace
from .union import Union

# A row leaves an axis idle if its coefficient there is below this share of its typical one.
_IDLE = 0.1
_TYLER_STEPS = 15
_ROUNDS = 5


def prune(X: Array, union: Union, affine: bool) -> Union:
    """Drop each axis that most of its subspace's rows leave idle, if the objective gains."""
    for label in range(len(union.subspaces)):
        while smaller := without_idle_axis(
            union.subspaces[label], union.fits[label].coefficients[union.labels == label], affine
        ):
            trial = union.with_subspace(label, smaller, smaller.regress(X, 2 * _ROUNDS))
            trial = trial.refine(X, affine, _ROUNDS)
            if trial.objective >= union.objective:
                break
            union = trial
    return union


def without_idle_axis(subspace: NoisySubspace, a: Array, affine: bool) -> NoisySubspace | None:
    """Return the subspace less a direction that most coefficients ``a`` avoid, if there is one."""
    n_rows, dim = a.shape
    if dim == 1 or n_rows <= 2 * dim:
        return None
    # Tyler's scatter matrix turns singular when most rows lie in a smaller subspace.
    design = np.column_stack([a, np.ones((n_rows, int(affine)))])
    scatter = identity = np.eye(dim + affine)
    for _ in range(_TYLER_STEPS):
        distances = np.einsum("ip,ip->i", design @ np.linalg.inv(scatter), design)
        scatter = design.T @ (design / (distances[:, None] + RESOLUTION))
        scatter = scatter / (np.trace(scatter) + RESOLUTION) + RESOLUTION * identity
    normal = np.linalg.eigh(scatter)[1][:dim, 0]
    frame = np.linalg.svd(normal[None])[2]
    level = np.median(a @ frame[0]) * affine
    along, lengths = np.abs(a @ frame[0] - level), np.linalg.norm(a, axis=1) / dim**0.5
    if np.mean(along < _IDLE * lengths) < 0.5:
        return None
    return replace(
        subspace, axes=frame[1:] @ subspace.axes, offset=subspace.points(level * frame[0])
    )
