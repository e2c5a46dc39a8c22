"""How a sample's component is drawn."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from proxfuse import Array

# The count of a component that has no samples. So even clean data leaves room for later outliers.
_LEAST_COUNT = 0.1
_LEAST_LOG = -200.0  # As good as zero, and far from where exp underflows and becomes slow.


class Prior(ABC):
    """The probability of each component at each sample, before its response is seen.

    The outliers, if the model has any, are the last component. A prior whose draws are independent
    gives `log_probabilities`; one whose draws are not, such as a Markov chain, overrides
    `posterior` too.

    Examples
    --------
    >>> class Even(Prior):
    ...     def fit(self, rows, memberships, previous):
    ...         return len(memberships)
    ...
    ...     def log_probabilities(self, rows, count):
    ...         return np.full((count, 1), -np.log(count))
    ...
    ...     def n_parameters(self, count):
    ...         return 0
    """

    @abstractmethod
    def fit(self, rows: Array, memberships: Array, previous: Any) -> Any:
        """Return the parameters for these k × N memberships.

        ``previous`` is the `Fit` that the memberships come from, or None at the start. A start may
        leave samples in no component.
        """

    @abstractmethod
    def log_probabilities(self, rows: Array, parameters: Any) -> Array:
        """Return the log-probability of each component (rows), for each sample or for all."""

    @abstractmethod
    def n_parameters(self, parameters: Any) -> float:
        """Return the number of free parameters."""

    def posterior(self, rows: Array, parameters: Any, log_densities: Array) -> tuple[Array, Array]:
        """Return the k × N memberships by Bayes' rule, and each sample's log-likelihood."""
        joint = log_densities + self.log_probabilities(rows, parameters)
        peaks = joint.max(axis=0)
        joint -= peaks
        np.exp(np.maximum(joint, _LEAST_LOG, out=joint), out=joint)
        totals = joint.sum(axis=0)
        joint /= totals
        return joint, peaks + np.log(totals)


class Shares(Prior):
    """Each component has one probability at all samples: its share of them."""

    def fit(self, rows: Array, memberships: Array, previous: Any) -> Array:
        """Return the shares."""
        return self.estimate(memberships.sum(axis=1))

    def estimate(self, counts: Array) -> Array:
        """Return the shares of components that hold so many samples."""
        counts = np.maximum(counts, _LEAST_COUNT)
        return np.asarray(counts / counts.sum())

    def log_probabilities(self, rows: Array, parameters: Array) -> Array:
        """Return the log-shares as a column."""
        return np.asarray(np.log(parameters)[:, None])

    def n_parameters(self, parameters: Array) -> float:
        """Return one less than the number of shares, which sum to one."""
        return len(parameters) - 1


class Likeliest(Prior):
    """Each sample belongs wholly to its likeliest component, as in k-means (classification EM)."""

    def fit(self, rows: Array, memberships: Array, previous: Any) -> None:
        """Return nothing, as no component is favoured."""

    def log_probabilities(self, rows: Array, parameters: None) -> Array:
        """Return zero."""
        return np.zeros((1, 1))

    def n_parameters(self, parameters: None) -> float:
        """Return zero."""
        return 0

    def posterior(self, rows: Array, parameters: None, log_densities: Array) -> tuple[Array, Array]:
        """Return memberships of zero and one, and each sample's log-density in its component."""
        is_best = log_densities.argmax(axis=0) == np.arange(len(log_densities))[:, None]
        return is_best.astype(float), log_densities.max(axis=0)
