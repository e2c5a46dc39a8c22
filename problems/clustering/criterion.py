"""The one criterion that chooses among fits: BIC, corrected for subspaces that are not flat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import entr

from .refinement import Family, Fit

# Cutting an evenly filled subspace in two gains 0.13 times what the new labels cost, only because
# two bell curves fit it better than one. Discounting by this much, such a cut never pays.
_MIN_DISPERSION = 1.15
_MAX_DISPERSION = 4.5  # Measured on motion sequences, where anything from 4 to 6 serves.
_UNDISCOUNTED_SHARE = 0.5  # Likewise; 0.4 to 0.6 count the motions equally well.


@dataclass(frozen=True)
class Criterion:
    """Quasi-BIC: the evidence for a fit over the dispersion, less what its labels cost.

    Real subspaces are only roughly flat, so that any cut of a large one improves the likelihood.
    The dispersion discounts such evidence. At 1 this is BIC.

    Attributes
    ----------
    family : Family
    n_clusters : int or None
        If given, a fit with another number of subspaces ranks below all that have this number.
    dispersion : float
    typical_parameters : float
        Those of one subspace. Half their price is not discounted, whatever a subspace's dimension.
    """

    family: Family
    n_clusters: int | None = None
    dispersion: float = 1.0
    typical_parameters: float = 0.0

    @classmethod
    def calibrated(cls, fits: Sequence[Fit], family: Family, n_clusters: int | None) -> Self:
        """Read the dispersion from the fit that BIC prefers.

        It is large only if the residuals are both heavy-tailed and far from white.
        """
        mixture = max(fits, key=cls(family).score).mixture
        excess = min(2 * len(family.spread) / mixture.tail, mixture.roughness() - 1)
        dispersion = min(_MIN_DISPERSION + excess, _MAX_DISPERSION)
        return cls(family, n_clusters, dispersion, family.n_parameters(mixture.dims).mean())

    @property
    def is_saturated(self) -> bool:
        """Whether the subspaces are as rough as the criterion can allow for."""
        return self.dispersion >= _MAX_DISPERSION

    def score(self, fit: Fit) -> float:
        """Return the criterion; higher is better."""
        n_samples = len(fit.log_likelihoods)
        price = np.log(n_samples) / 2
        labels = n_samples * entr(fit.mixture.shares).sum()
        bic = fit.log_likelihoods.sum() - price * self.family.n_parameters(fit.mixture.dims).sum()
        undiscounted = labels + _UNDISCOUNTED_SHARE * price * self.typical_parameters * fit.count
        return float((bic + undiscounted) / self.dispersion - undiscounted)

    def best(self, fits: Sequence[Fit]) -> Fit:
        """Return the fit of highest score, of those nearest to the number of subspaces wanted."""

        def merit(fit: Fit) -> tuple[int, float]:
            used = len(np.unique(fit.memberships.argmax(axis=0)))
            miss = abs(fit.count - (self.n_clusters or fit.count)) + fit.count - used
            return -miss, self.score(fit)

        return max(fits, key=merit)
