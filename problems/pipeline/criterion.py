"""The penalised likelihood that chooses among mixtures."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from .em import Fit


def complexity_penalty(n_parameters: float, n_samples: float) -> float:
    """Return what Schwarz's criterion (BIC) takes off a log-likelihood: n_parameters·(log N)/2."""
    return float(n_parameters * np.log(n_samples) / 2)


@dataclass(frozen=True)
class Criterion:
    """Schwarz's criterion (BIC), in units of log-likelihood; higher is better.

        log-likelihood − complexity·(log N)/2·n_parameters − label_cost·N·entropy(shares)

    Attributes
    ----------
    complexity : float, default 1
        Above 1 it discounts the evidence, as quasi-likelihood does for overdispersed data.
    label_cost : float, default 0
        A model that is only roughly right gains from any cut of a large component, in proportion
        to its size, so no penalty on parameters stops that. The cost of the labels grows likewise.
    """

    complexity: float = 1.0
    label_cost: float = 0.0

    def __call__(self, fit: Fit) -> float:
        """Return the score of ``fit``."""
        sizes = fit.memberships.sum(axis=1)
        labels = sizes.sum() * entr(sizes / (sizes.sum() or 1)).sum()
        return float(
            fit.log_likelihoods.sum() - fit.count * self.penalty(fit) - self.label_cost * labels
        )

    def penalty(self, fit: Fit) -> float:
        """Return the complexity penalty of an average component of ``fit``."""
        size = self.complexity * fit.n_parameters / fit.count
        return complexity_penalty(size, len(fit.log_likelihoods))
