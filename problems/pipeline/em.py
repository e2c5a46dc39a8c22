"""Sharing out the samples and refitting the components in turn: expectation-maximisation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from proxfuse import Array, Indices

from .labels import merged
from .local_model import LocalModel
from .priors import Prior, Shares

State = TypeVar("State")


def ascend(
    step: Callable[[State], State],
    state: State,
    score: Callable[[State], float],
    tol: float,
    max_steps: int,
) -> State:
    """Repeat ``state = step(state)`` until ``score(state)`` is within ``tol`` of an earlier one.

    That ends a cycle as well, which discrete choices inside a step can cause.
    """
    scores = [score(state)]
    for _ in range(max_steps):
        state = step(state)
        scores.append(score(state))
        if any(abs(scores[-1] - earlier) < tol for earlier in scores[:-1]):
            break
    return state


@dataclass(frozen=True)
class Fit:
    """A mixture of local models, and what it says of the N samples.

    Attributes
    ----------
    parameters, mixing
        What the local model's ``fit`` and the prior's ``fit`` returned.
    memberships : ndarray of shape (count, N)
        Posterior probabilities. What a column lacks of one is the sample's share in the outliers.
    log_densities : ndarray of shape (count, N) or (count + 1, N)
        Under each component alone. The extra row is the outliers'.
    log_likelihoods : ndarray of shape (N,)
        Under the mixture.
    n_parameters : float
        Of the components and the prior together.

    Examples
    --------
    >>> Fit(None, None, np.array([[0.9, 0.2]]), np.zeros((2, 2)), np.zeros(2), 1).labels
    array([ 0, -1])
    """

    parameters: Any
    mixing: Any
    memberships: Array
    log_densities: Array
    log_likelihoods: Array
    n_parameters: float

    @property
    def count(self) -> int:
        """The number of components, without the outliers."""
        return len(self.memberships)

    @property
    def labels(self) -> Indices:
        """The likeliest component of each sample, or -1 for an outlier."""
        is_outlier = 1 - self.memberships.sum(axis=0) > self.memberships.max(axis=0)
        return np.where(is_outlier, -1, self.memberships.argmax(axis=0))


@dataclass(frozen=True)
class EM:
    """Fits mixtures of a local model to ``rows``.

    Attributes
    ----------
    model : LocalModel
    rows : ndarray of shape (N, ...)
    prior : Prior
    tol : float
        The gain in log-likelihood per sample at which the steps stop.
    max_steps : int
    """

    model: LocalModel[Any]
    rows: Array
    prior: Prior = field(default_factory=Shares)
    tol: float = 2e-4
    max_steps: int = 60

    def refine(self, memberships: Array, merge: bool = True) -> Fit:
        """Run EM from k × N memberships, in which a sample may belong to no component.

        A component that loses its samples is dropped. With ``merge``, duplicates are joined.
        """
        first = self.step(memberships)
        fit = ascend(
            self._next, first, lambda f: f.log_likelihoods.mean(), self.tol, self.max_steps
        )
        pairs = self.model.duplicates(fit.parameters) if merge else None
        if pairs is None or not len(pairs):
            return fit
        return self.refine(merged(fit.memberships, pairs))

    def step(self, memberships: Array, previous: Fit | None = None) -> Fit:
        """Refit the components and the prior (the M-step), and then `expect`."""
        parameters = self.model.fit(self.rows, memberships, previous and previous.parameters)
        if self.model.has_outliers:
            memberships = np.vstack([memberships, np.maximum(1 - memberships.sum(axis=0), 0)])
        return self.expect(parameters, self.prior.fit(self.rows, memberships, previous))

    def expect(self, parameters: Any, mixing: Any) -> Fit:
        """Share out the samples (the E-step). The parameters may come from other samples."""
        log_densities = self.model.log_likelihood(self.rows, parameters)
        memberships, log_likelihoods = self.prior.posterior(self.rows, mixing, log_densities)
        if np.isnan(log_likelihoods).any():
            raise ValueError(
                f"{type(self.model).__name__}.log_likelihood gave NaN, or made a sample impossible "
                "under every component. Keep its values finite, and its variances above zero."
            )
        inliers = memberships[: len(memberships) - self.model.has_outliers]
        size = self.model.n_parameters(parameters) + self.prior.n_parameters(mixing)
        return Fit(parameters, mixing, inliers, log_densities, log_likelihoods, size)

    def _next(self, fit: Fit) -> Fit:
        sizes = fit.memberships.sum(axis=1)
        kept = sizes >= min(self.model.min_size - 0.5, sizes.max())
        return self.step(fit.memberships, fit) if kept.all() else self.step(fit.memberships[kept])
