"""The search over partitions: EM under a softmax gate, then cuts and merges of the modes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from proxfuse import Array, Indices

from ..models.affine import Laws
from ..models.grams import group_grams, least_squares, pooling_losses
from ..models.noise import STUDENT_DOF, Noise
from ..models.samples import Samples
from ..pipeline.criterion import complexity_penalty
from ..pipeline.em import EM, Fit, ascend
from ..pipeline.floating import FloatingSearch
from ..pipeline.gate import SharpGate, SoftmaxGate
from ..pipeline.labels import memberships_of, merged
from ..pipeline.noise import medians

# A boundary is the best of very many cuts, so it fits noise better than BIC allows for.
BOUNDARY_COMPLEXITY = 1.5
# To save time, a cut is refined only if it gains the first multiple of a mode's penalty as it
# stands, and modes are removed only if some merger loses less than the second.
_PROMISING, _HOPELESS = 0.25, 10.0
# Places at which a cut is tried, along each direction.
_CUTS = 21
# If more samples follow another region's law, the features do not decide the mode. The laws are
# then judged by how they predict, so that modes which are drawn at random are not reported.
_MOST_LABEL_NOISE = 0.1


class Partition(NamedTuple):
    """A piecewise-affine map of `Samples`, and its penalised log-likelihood.

    Attributes
    ----------
    laws : Laws
    gate : ndarray of shape (n_modes, n_switches)
    labels : ndarray of shape (n_samples,)
        The mode whose region holds each sample.
    weights : ndarray of shape (n_samples,)
        How much each sample counts in its law: little for an outlier, if the noise is robust.
    score : float
    """

    laws: Laws
    gate: Array
    labels: Indices
    weights: Array
    score: float

    @property
    def count(self) -> int:  # type: ignore[override]
        """The number of modes."""
        return len(self.gate)

    def memberships(self, labels: Indices | None = None) -> Array:
        """Return a start for EM from its own labels, or from others."""
        return np.asarray(memberships_of(self.labels if labels is None else labels) * self.weights)


class Cut(NamedTuple):
    """A plane through a group: the ``gain`` in log-likelihood, and the samples on one ``side``."""

    gain: float
    side: Indices


@dataclass
class PartitionSearch(FloatingSearch[Array, Partition]):
    """The floating search for a piecewise-affine map. A start is k × N memberships."""

    samples: Samples

    @property
    def gate(self) -> SoftmaxGate:
        """The prior that reads the switching features from ``samples.table``."""
        return SoftmaxGate(slice(self.samples.rows.shape[1], None))

    @cached_property
    def em(self) -> EM:
        """EM under a softmax gate. A Newton step about doubles a gate, so 40 sharpen any."""
        samples = self.samples
        return EM(samples.model, samples.table, self.gate, 2e-5 + 0.01 / len(samples), max_steps=40)

    @cached_property
    def penalty(self) -> float:
        """The complexity penalty of one more law and its region."""
        boundary = BOUNDARY_COMPLEXITY * self.samples.switches.shape[1]
        size = self.samples.n_regressors * len(self.samples.floor) + boundary
        return complexity_penalty(size, len(self.samples))

    def refine(self, start: Array) -> Partition:
        """Fit a mixture of experts, and sharpen it."""
        # The tolerance is on each mode's gain, so that many modes take no more steps than few.
        fit = replace(self.em, tol=len(start) * self.em.tol).refine(start)
        return self.sharpened(fit.parameters, fit.mixing)

    def separated(self, groups: Array) -> Partition:
        """Take the groups as they are, and part them by logistic regression."""
        rows, sizes = self.samples.table, groups.sum(axis=0)
        laws = self.em.model.fit(rows, groups, None)
        rows, members = rows[sizes > 0], groups[:, sizes > 0] / sizes[sizes > 0]
        prior = replace(self.gate, ridge=1 / len(rows))
        gate = prior.fit(rows, members, None)
        for _ in range(self.em.max_steps):
            gate = prior.step(rows, members, gate)
        return self.sharpened(laws, gate)

    def score(self, fit: Partition) -> float:
        """Return the Bayesian information criterion, in units of log-likelihood."""
        return fit.score

    def sharpened(self, laws: Laws, gate: Array) -> Partition:
        """Give each sample to the largest score, drop modes that are too small, refit the laws."""
        samples = self.samples
        labels = (samples.switches @ gate.T).argmax(axis=1)
        sizes = np.bincount(labels, minlength=len(gate))
        if len(gate) > 1 and sizes.min() < samples.min_size:
            kept = (np.arange(len(gate)) != sizes.argmin()) & (sizes > 0)
            return self.sharpened(laws._replace(coef=laws.coef[kept]), gate[kept])

        fit = resumed(replace(self.em, prior=SharpGate(self.gate.columns)), laws, gate)
        laws, likelihood = fit.parameters, fit.log_likelihoods.sum()
        if not samples.robust and np.mean(fit.labels != labels) > _MOST_LABEL_NOISE:
            laws, likelihood = samples.model.fit(samples.table, memberships_of(labels), None), None
        errors = samples.errors(laws.coef, labels)
        noise = Noise.of(errors, laws.variance, samples.robust)
        # Heavy-tailed noise would pay for modes that fit its tails, unless it is allowed for.
        variance = np.maximum(medians(errors.T**2) / stdtrit(STUDENT_DOF, 0.75) ** 2, samples.floor)
        heavy = Noise.of(errors, variance, robust=True)
        likelihood = max(
            -noise.deviance / 2 if likelihood is None else likelihood, -heavy.deviance / 2
        )
        # With the unbiased variance, since a model with few samples to spare fits them too well.
        spare = max(len(samples) - len(gate) * samples.n_regressors, 1)
        likelihood -= errors.size * np.log(len(samples) / spare) / 2
        return Partition(laws, gate, labels, noise.weights, likelihood - len(gate) * self.penalty)

    def larger(self, fit: Partition) -> list[Array]:
        """Make the most promising cut, and also all cuts that pay as they stand, two deep.

        A band through a mode takes two cuts, and the first alone may not raise the score.
        """
        if is_short := fit.count < (self.n_components or 0):
            self.keep(self._halved(fit))  # EM undoes a cut that the data has no use for.
        cuts, starts = self._cuts(fit, fit.labels), []
        if cuts[0].gain > (-np.inf if is_short else _PROMISING * self.penalty):
            starts.append(self._divided(fit.labels, cuts[:1]))
        if paying := [cut for cut in cuts if cut.gain > self.penalty]:
            labels = self._divided(fit.labels, paying)
            paying = [cut for cut in self._cuts(fit, labels) if cut.gain > self.penalty]
            if (labels := self._divided(labels, paying)).max() > fit.count:
                starts.append(labels)
        return [fit.memberships(labels) for labels in starts]

    def smaller(self, fit: Partition) -> list[Array]:
        """Drop the smallest mode, merge the most alike neighbours, and merge all that pay."""
        scores = self.samples.switches @ fit.gate.T
        scores[np.arange(len(scores)), fit.labels] = -np.inf
        neighbours = np.zeros((fit.count, fit.count), bool)
        neighbours[fit.labels, scores.argmax(axis=1)] = True
        pairs, memberships = np.argwhere(np.triu(neighbours | neighbours.T)), fit.memberships()
        grams = self.samples.model.statistics(self.em.rows, memberships, None)
        losses = pooling_losses(grams, fit.laws.variance)[*pairs.T]
        pairs, spare = pairs[np.argsort(losses)], fit.count - (self.n_components or 1)
        if self.n_components is None and losses.min() > _HOPELESS * self.penalty:
            return []
        counts = {1, int(np.clip(np.sum(losses < self.penalty), 1, max(spare, 1)))}
        dropped = np.delete(memberships, memberships.sum(axis=1).argmin(), axis=0)
        return [dropped, *(merged(memberships, pairs[:count]) for count in sorted(counts))]

    def _divided(self, labels: Indices, cuts: list[Cut]) -> Indices:
        """Make a new mode with each cut, as far as the count may grow."""
        labels, count = labels.copy(), labels.max() + 1
        for mode, cut in zip(range(count, self._allowed(len(labels))), cuts, strict=False):
            labels[cut.side] = mode
        return labels

    def _cuts(self, fit: Partition, labels: Indices) -> list[Cut]:
        """Return the best cut of each group, the most gainful first."""
        cuts = (self._best_cut(fit, np.flatnonzero(labels == k)) for k in range(labels.max() + 1))
        return sorted(cuts, key=lambda cut: -cut.gain)

    def _best_cut(self, fit: Partition, members: Indices) -> Cut:
        samples = self.samples
        if len(members) < 2 * samples.min_size:
            return Cut(-np.inf, members)
        own, root = samples.take(members), np.sqrt(fit.weights[members, None])
        errors = own.errors(fit.laws.coef, fit.labels[members]) * root
        heights = samples.directions(own.switches, errors) @ own.switches.T
        ordered, rows = np.sort(heights), own.rows * root
        cuts = ordered[:, samples.cut_ranks(len(own), _CUTS)]
        bins = (np.asarray(np.searchsorted(c, h)) for c, h in zip(cuts, heights, strict=True))
        below = np.cumsum([group_grams(rows, own.n_regressors, b, _CUTS + 1) for b in bins], axis=1)
        squares = least_squares(np.stack([below, below[:, -1:] - below]))[1].sum(axis=0)
        costs = squares @ (0.5 / fit.laws.variance)
        # Equal heights can leave too few samples above a cut.
        gains = np.where(cuts < ordered[:, [-own.min_size]], costs[:, -1:] - costs[:, :-1], -np.inf)
        direction, cut = np.unravel_index(gains.argmax(), gains.shape)
        return Cut(gains.max(), members[heights[direction] > cuts[direction, cut]])

    def _halved(self, fit: Partition) -> Partition:
        """Cut the largest mode through its middle, and leave every other sample in its mode."""
        switches, mode = self.samples.switches, np.bincount(fit.labels).argmax()
        members = switches[fit.labels == mode]
        cut = np.linalg.eigh(np.cov(members.T))[1][:, -1]
        levels = np.unique(heights := members @ cut)
        middle = min(np.searchsorted(levels, np.median(heights)), len(levels) - 2)
        cut[-1] -= levels[middle : middle + 2].mean()
        # The new score is the mode's own plus a multiple of the cut too small to beat any other.
        scores = switches @ fit.gate.T
        leads = (scores.max(axis=1) - scores[:, mode])[fit.labels != mode]
        size = leads.min(initial=1) / (1 + 2 * np.abs(switches @ cut).max())
        laws = fit.laws._replace(coef=fit.laws.coef[[*range(fit.count), mode]])
        return self.sharpened(laws, np.vstack([fit.gate, fit.gate[mode] + size * cut]))


def resumed(em: EM, laws: Laws, gate: Array) -> Fit:
    """Run EM on from these parameters, and keep every mode."""
    return ascend(
        lambda fit: em.step(fit.memberships, fit),
        em.expect(laws, gate),
        lambda fit: fit.log_likelihoods.mean(),
        em.tol,
        em.max_steps,
    )
