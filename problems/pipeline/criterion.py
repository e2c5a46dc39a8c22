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
    """Schwarz's criterion (BIC), less two costs that allow for a model that is only roughly right.

        log-likelihood − (log N)/2·n_parameters − N·(label_cost·entropy(shares) + count_cost·count)

    Such a model gains from any cut of a large component in proportion to N, which no penalty on
    the parameters keeps up with. Higher is better.

    Attributes
    ----------
    label_cost : float, default 0
        Share of the information in a sample's label that it must repay.
    count_cost : float, default 0
        The least gain in log-likelihood per sample that a component must bring.
    free_labels : int, default 0
        On up to so many samples, labels cost nothing.
    """

    label_cost: float = 0.0
    count_cost: float = 0.0
    free_labels: int = 0

    def __call__(self, fit: Fit) -> float:
        """Return the score of ``fit``."""
        n_samples, shares = len(fit.log_likelihoods), fit.memberships.mean(axis=1)
        entropy = entr(shares).sum() + entr(max(1 - shares.sum(), 0))
        labels = self.label_cost * n_samples * entropy if n_samples > self.free_labels else 0
        return float(fit.log_likelihoods.sum() - fit.count * self.penalty(fit) - labels)

    def penalty(self, fit: Fit) -> float:
        """Return what an average component of ``fit`` costs, apart from its labels."""
        n_samples, size = len(fit.log_likelihoods), fit.n_parameters / fit.count
        return complexity_penalty(size, n_samples) + self.count_cost * n_samples


#: Cutting an evenly filled component in two gains up to 0.13 times the information in the new
#: labels, only because two bell curves fit it better than one. At this cost such a cut never pays.
#: On few samples, BIC's own penalty exceeds that gain.
EVEN_FILL = Criterion(label_cost=0.15, free_labels=200)
