"""Dropping the axes that only hold errors, as spare ones do when ``dim`` is too high."""

from dataclasses import replace

import numpy as np

from proxfuse import Array

from .subspace import RESOLUTION, NoisySubspace
from .union import Union

# Along a real axis the median coefficient is about 0.67 in size.
_IDLE = 0.2
_TYLER_STEPS = 15
_ROUNDS = 5


def prune(X: Array, union: Union, affine: bool) -> Union:
    """Drop each axis that most of its subspace's rows leave idle, if the objective gains."""
    for label in range(len(union.subspaces)):
        while smaller := _without_idle_axis(
            union.subspaces[label], union.fits[label].coefficients[union.labels == label], affine
        ):
            trial = union.with_subspace(label, smaller, smaller.regress(X, 2 * _ROUNDS))
            trial = trial.refine(X, affine, _ROUNDS)
            if trial.objective >= union.objective:
                break
            union = trial
    return union


def _without_idle_axis(subspace: NoisySubspace, a: Array, affine: bool) -> NoisySubspace | None:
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
    if np.median(np.abs(a @ frame[0] - level)) > _IDLE:
        return None
    return replace(
        subspace, axes=frame[1:] @ subspace.axes, offset=subspace.points(level * frame[0])
    )
