"""Starts for EM with more or fewer components than a fit, the most promising first."""

import numpy as np
from scipy.special import expit

from proxfuse import Array

from .em import Fit
from .labels import merged
from .scaling import ROUNDING

_SHARE_STEPS = 2  # Of EM on the share of a candidate alone.


def additions(fit: Fit, candidates: Array, least_gain: float, tries: int, most: int) -> list[Array]:
    """Add each of the best few ``candidates`` (rows of log-densities), and all that pay together.

    Candidates are taken greedily, each judged against the mixture with those before it, so that
    they explain different samples. At most ``most`` are added together.
    """
    singles, together, n_paid = list[Array](), fit.memberships, 0
    log_likelihoods = fit.log_likelihoods
    while len(candidates):
        shares = np.full((len(candidates), 1), 1 / (fit.count + 2))
        for _ in range(_SHARE_STEPS):
            claims = expit(candidates - log_likelihoods + np.log(shares / (1 - shares)))
            shares = (claims.sum(axis=1, keepdims=True) + 1) / (claims.shape[1] + 2)
        mixed = np.logaddexp(log_likelihoods + np.log1p(-shares), candidates + np.log(shares))
        gains = mixed.sum(axis=1) - log_likelihoods.sum()
        best = int(gains.argmax())
        pays = gains[best] > least_gain and n_paid < most
        if len(singles) < tries:
            singles.append(_with(fit.memberships, claims[best]))
        elif not pays:
            break
        if pays:
            together, n_paid = _with(together, claims[best]), n_paid + 1
        # A candidate's gain only falls as others are added, so the hopeless ones can go.
        left = (gains > least_gain) | (len(singles) < tries)
        left[best] = False
        candidates, log_likelihoods = candidates[left], mixed[best]
    return [together, *singles] if n_paid > min(tries, 1) else singles


def reductions(fit: Fit, penalty: float, tries: int, most: int) -> list[Array]:
    """Drop or merge the components that would be missed least, and merge all pairs that pay.

    At most ``most`` pairs are merged together. With no ``tries``, only moves that pay are made.
    """
    memberships, sizes = fit.memberships, fit.memberships.sum(axis=1)
    densities = np.maximum(fit.log_densities, np.finfo(np.float32).min)
    # losses[i, j] is the fall in log-likelihood if component j explained the samples of i.
    explained = memberships @ densities[: fit.count].T
    losses = explained.diagonal()[:, None] - explained
    pairs = np.transpose(np.triu_indices(fit.count, 1))
    pair_losses = np.minimum(losses, losses.T)[*pairs.T]
    pairs = pairs[np.argsort(pair_losses, kind="stable")]
    cheap = pairs[: min(int(np.sum(pair_losses < penalty)), most)]

    runner_up, best = np.partition(densities, -2, axis=0)[-2:]
    missed = np.bincount(densities.argmax(axis=0), best - runner_up, len(densities))[: fit.count]
    # That is the loss if the runners-up inherit a component's share, and this if all others do.
    missed = np.minimum(missed, -np.log1p(ROUNDING - memberships.clip(max=1)).sum(axis=1) - sizes)
    weakest = np.lexsort([sizes, missed])[: tries or int(missed.min() < penalty)]
    starts = [np.delete(memberships, component, axis=0) for component in weakest]
    joined = cheap if len(cheap) or not tries else pairs[:1]
    return [merged(memberships, joined), *starts] if len(joined) else starts


def _with(memberships: Array, claims: Array) -> Array:
    return np.vstack([memberships * (1 - claims), claims])
