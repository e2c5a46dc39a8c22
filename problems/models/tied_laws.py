"""A partition whose laws are tied across its faces, so that the map is continuous.

The face between modes i and j is where the scores sᵢ·z and sⱼ·z are equal. The laws agree on it
if and only if lawᵢ − lawⱼ = (sᵢ − sⱼ)·cᵢⱼ for some change of slope cᵢⱼ. Unlike a hinge's, such a
crease may end where it meets others.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from proxfuse import Array, Indices

from .grams import group_grams
from .noise import Noise
from .partition import Region
from .samples import Samples

# The ties weigh this much more than the data, and steps of the scores and slopes this much less.
_TIE_WEIGHT, _DAMPING = 1e7, 1e-5
# Laws that differ by less than this across a face, in units of the outputs, are tied.
_CLOSED = 1e-7
_MAX_STEPS = 15


class TiedLaws(NamedTuple):
    """A continuous map: y = φᵀlaws[k], where mode k has the largest of gate·z.

    Attributes
    ----------
    laws : ndarray of shape (n_modes, n_regressors, n_outputs)
    gate : ndarray of shape (n_modes, n_switches)
    noise : Noise
    n_parameters : int
        The number of parameters beyond those of one affine law.
    """

    laws: Array
    gate: Array
    noise: Noise
    n_parameters: int

    @property
    def n_modes(self) -> int:
        """The number of modes."""
        return len(self.laws)


def tied_laws(samples: Samples, laws: Array, gate: Array, variance: Array) -> TiedLaws | None:
    """Find the best continuous map near a discontinuous one, or None if it would lose a mode.

    The faces that samples lie next to are tied first. That lets four or more regions meet in a
    point, where the given gate has short faces between them. Any face that remains is tied next.
    If that fails, all the faces are tied from the start.
    """
    if len(gate) == 1:
        return None
    ranked = np.sort(np.argsort(samples.switches @ gate.T, axis=1)[:, -2:], axis=1)
    pairs, sizes = np.unique(ranked @ [len(gate), 1], return_counts=True)
    long = {divmod(int(pair), len(gate)) for pair in pairs[sizes >= np.sqrt(sizes.max())]}
    gate = (gate - gate.mean(axis=0)) / gate.std(axis=0).max()
    for faces in (long, long | _faces(gate)):
        found = _tied(samples, laws, gate, variance, np.array(sorted(faces)))
        while found and not (present := _faces(found.gate)) <= faces:
            faces = faces | present
            found = _tied(samples, found.laws, found.gate, variance, np.array(sorted(faces)))
        if found:
            return found
    return None


def _tied(
    samples: Samples, laws: Array, gate: Array, variance: Array, faces: Indices
) -> TiedLaws | None:
    """Minimise the squared errors plus a stiff penalty on the ties, by Gauss–Newton steps.

    Moving a face of a continuous map changes the errors only to second order, so each step holds
    the samples in their modes. Once the fit has settled, the steps only close the gaps.
    """
    n_modes, n_regressors, n_outputs = laws.shape
    lift = np.linalg.lstsq(samples.regressors, samples.switches)[0]  # z = liftᵀφ
    across = np.eye(n_modes)[faces[:, 0]] - np.eye(n_modes)[faces[:, 1]]
    by_laws = np.kron(across, np.eye(n_regressors * n_outputs))
    normals, jumps = across @ gate @ lift.T, np.tensordot(across, laws, 1)
    slopes = np.einsum("fp,fpo->fo", normals, jumps) / (normals**2).sum(axis=1, keepdims=True)
    previous, is_fitted = np.inf, False
    for count in range(2 * _MAX_STEPS):
        labels = (samples.switches @ gate.T).argmax(axis=1)
        if np.bincount(labels, minlength=n_modes).min() < samples.min_size:
            return None
        errors = samples.errors(laws, labels)
        noise = samples.noise(errors, Noise.of(errors, variance, samples.robust).weights)
        normals, variance = across @ gate @ lift.T, noise.variance
        gaps = np.tensordot(across, laws, 1) - normals[:, :, None] * slopes[:, None]
        by_gate = np.einsum("fk,pq,fo->fpokq", across, lift, slopes)
        by_slopes = np.einsum("fg,fp,om->fpogm", np.eye(len(faces)), normals, np.eye(n_outputs))
        ties = np.hstack(
            [by_laws, *(-part.reshape(gaps.size, -1) for part in (by_gate, by_slopes))]
        )

        rows = samples.rows * np.sqrt(noise.weights / len(samples))[:, None]
        grams = group_grams(rows, n_regressors, labels, n_modes)[:, :-1]
        normal, cross = grams[..., :n_regressors], grams[..., n_regressors:]
        precision = noise.variance.min() / noise.variance
        fit = np.einsum("kl,kpq,om->kpolqm", np.eye(n_modes), normal, np.diag(precision))
        fit = np.pad(fit.reshape(laws.size, -1), (0, gate.size + slopes.size))
        curvature = fit + _TIE_WEIGHT * ties.T @ ties + _DAMPING * np.eye(len(fit))
        is_fitted |= abs(previous - noise.deviance) < 0.1 or count == _MAX_STEPS
        if is_fitted and np.abs(gaps).max() < _CLOSED:
            freedoms = round(np.linalg.solve(curvature, fit).trace())
            return TiedLaws(laws, gate, noise, freedoms - laws[0].size)
        descent = -_TIE_WEIGHT * gaps.ravel() @ ties
        if not is_fitted:
            descent[: laws.size] += ((cross - normal @ laws) * precision).ravel()
        steps = np.split(np.linalg.solve(curvature, descent), np.cumsum([laws.size, gate.size]))
        laws, gate, slopes = (
            part + step.reshape(part.shape)
            for part, step in zip((laws, gate, slopes), steps, strict=True)
        )
        previous = noise.deviance
    return None


def _faces(gate: Array) -> set[tuple[int, int]]:
    """Return the pairs of modes whose regions share a face anywhere in space."""
    regions = [Region(gate[:, :-1] - own[:-1], own[-1] - gate[:, -1]) for own in gate]
    binding = [region.binding(100 * _CLOSED) for region in regions]
    return {(i, j) for i, j in combinations(range(len(gate)), 2) if binding[i][j] or binding[j][i]}
