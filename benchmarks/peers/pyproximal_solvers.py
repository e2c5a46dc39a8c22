"""pyproximal's fastest solver on these cases, with advantages that a user would not have.

It is tried with several step sizes, and stopped at the first iterate that is accurate enough.
Neither the tests of accuracy nor the trials that lose count towards its time.
"""

from contextlib import suppress

import numpy as np
from pyproximal.optimization.primaldual import PrimalDual
from scipy.sparse.linalg import svds

# It is given this many times our time, which tells whether we are twice as fast.
PATIENCE = 3
# Its iterates are scored at intervals of this share of the iterations so far.
TEST_SHARE = 0.05


class Stop(Exception):
    pass


def primal_dual(parts, step_ratios=(0.1, 0.03, 0.3)):
    """Make a peer for f(x) + g(Kx), where ``parts()`` declares f, g and K."""

    def peer(case, stopwatch):
        score, best = case.scorer(), (None, stopwatch.limit(PATIENCE))
        goal = score(stopwatch.our_answer) * (1 + case.tol)
        for ratio in step_ratios:
            best = trial(parts, ratio, lambda x: score(x) <= goal, stopwatch.clock, best[1]) or best
        return best

    return peer


def trial(parts, ratio, is_accurate, clock, patience):
    """Return the first accurate iterate and its seconds, or None if it takes too long."""
    count, due, spent, outcome, resumed = 0, 1, 0.0, None, clock()

    def watch(x):
        nonlocal count, due, spent, outcome, resumed
        count, spent = count + 1, spent + clock() - resumed
        if spent > patience:
            raise Stop
        if count >= due:
            due = count * (1 + TEST_SHARE)
            if is_accurate(x):
                outcome = x.copy(), spent
                raise Stop
        resumed = clock()

    f, g, K = parts()
    norm = 1.02 * svds(K, 1, tol=0.1, return_singular_vectors=False, random_state=0)[0]
    steps = ratio / norm, 1 / (ratio * norm)
    with suppress(Stop):
        PrimalDual(f, g, K, np.zeros(K.shape[1]), *steps, niter=10**6, callback=watch)
    return outcome
