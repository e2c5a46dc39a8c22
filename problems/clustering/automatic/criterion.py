"""The one criterion that chooses among fits: BIC, corrected for subspaces that are not flat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import entr

from .family import Family
from .refinement import Fit

# Cutting an evenly filled subspace in two gains 0.13 times what the new labels cost, only because
# two bell curves fit it better than one. With this much discount such a cut never pays. On fewer
# samples than the second figure, the price of its parameters already rules it out.
_MIN_DISCOUNT, _MIN_DISCOUNT_FROM = 0.15, 250
# The gain from a needless cut of a rough subspace grows with the samples, and so must its price.
# These two were set on motion sequences: a tenth off the first, or half the second, changes little.
_MAX_DISPERSION = 4.5
_FULL_PRICE_AT = 1200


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
        Those of one subspace. Each subspace is charged for so many, whatever its own dimension.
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
        excess *= not family.is_crowded  # A few axes cannot show that a spectrum trails off.
        excess += _MIN_DISCOUNT * min(len(fits[0].log_likelihoods) / _MIN_DISCOUNT_FROM, 1)
        dispersion = min(1 + excess, _MAX_DISPERSION)
        return cls(family, n_clusters, dispersion, family.n_parameters(mixture.dims).mean())

    @property
    def is_saturated(self) -> bool:
        """Whether the subspaces are as rough as the criterion can allow for."""
        return self.dispersion >= _MAX_DISPERSION

    def score(self, fit: Fit) -> float:
        """Return the criterion; higher is better."""
        family, shares, n_samples = self.family, fit.mixture.shares, len(fit.log_likelihoods)
        price = np.log(n_samples) / 2
        bic = fit.log_likelihoods.sum() - price * family.n_parameters(fit.mixture.dims).sum()
        bic -= (2 * len(family.spread) + 1) * np.log1p(n_samples * shares[-1]) / 2  # The outliers.
        labels = n_samples * entr(shares).sum()
        if family.is_crowded:  # Calling a sample an outlier is no cut of a subspace.
            labels -= n_samples * (entr(shares[-1]) + entr(1 - shares[-1]))
        surcharge = price * (n_samples / _FULL_PRICE_AT) ** 0.5
        subspaces = fit.count * self.typical_parameters * surcharge
        return float(bic / self.dispersion - (1 - 1 / self.dispersion) * (labels + subspaces))

    def best(self, fits: Sequence[Fit]) -> Fit:
        """Return the fit of highest score, of those nearest to the number of subspaces wanted."""

        def merit(fit: Fit) -> tuple[int, float]:
            used = len(np.unique(fit.memberships.argmax(axis=0)))
            miss = abs(fit.count - (self.n_clusters or fit.count)) + fit.count - used
            return -miss, self.score(fit)

        return max(fits, key=merit)
