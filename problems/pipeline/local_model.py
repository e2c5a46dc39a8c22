"""What the pipeline asks of a family of local models."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from proxfuse import Array, Graph, Indices, Problem

Parameters = TypeVar("Parameters")


class LocalModel(ABC, Generic[Parameters]):
    """A family of models, each of which explains some of the samples: see `fit_mixture`.

    ``rows`` always has a row for each sample, and only the model knows what its columns mean. The
    parameters of k components are any one object, so components may share some, such as the noise.

    Examples
    --------
    >>> class Rates(LocalModel):  # Of exponential waiting times, in a 1-D ``rows``.
    ...     def fit(self, rows, weights, previous):
    ...         return (weights.sum(axis=1) / (weights @ rows))[:, None]
    ...
    ...     def log_likelihood(self, rows, rates):
    ...         return np.log(rates) - rates * rows
    ...
    ...     def n_parameters(self, rates):
    ...         return rates.size
    >>> import numpy as np
    >>> Rates().fit(np.array([0.5, 4.0]), np.eye(2), None).ravel()
    array([2.  , 0.25])
    """

    #: If true, `log_likelihood` has a last row for the outliers. In `fit`, what a sample's weights
    #: lack of one is its share in them.
    has_outliers: bool = False

    @property
    def min_size(self) -> int:
        """The fewest samples that a component needs. One with fewer is dropped."""
        return 2

    def spec(self, rows: Array, graph: Graph) -> Problem:
        """Return the convex problem with a model for each sample, fused along ``graph``.

        Its first term is the sum of norms, with λ = 1. A model that is only given to `EM`, with
        starts of its own, needs none.
        """
        raise NotImplementedError(f"{type(self).__name__} has no spec(rows, graph) to solve.")

    @abstractmethod
    def fit(self, rows: Array, weights: Array, previous: Parameters | None) -> Parameters:
        """Return the parameters that maximise Σ weights·log_likelihood; ``weights`` is k × N.

        ``previous`` are the same components' parameters one EM step ago, or None at the start.
        From those, one step uphill is enough.
        """

    @abstractmethod
    def log_likelihood(self, rows: Array, parameters: Parameters) -> Array:
        """Return the k × N log-densities of the samples under the components."""

    @abstractmethod
    def n_parameters(self, parameters: Parameters) -> float:
        """Return the number of free parameters of all the components together."""

    def propose(self, rows: Array, weights: Array) -> Parameters:
        """Fit rival candidates for one new component, each to a row of ``weights``.

        Override it if `fit` ties components together, so that a poor rival spoils a good one.
        """
        return self.fit(rows, weights, None)

    def duplicates(self, parameters: Parameters) -> Indices | None:
        """Return the pairs of components, in rows, that are one model and must be merged."""
        return None
