"""pyproximal's best solver for a case, with advantages that a user would not have.

Each solver is tried with several step sizes, and the winner is told at which iteration to stop.
"""

import time
from functools import partial

import numpy as np
import pylops
import pyproximal
from pyproximal.optimization import primal, primaldual
from scipy.sparse.linalg import svds

STEP_RATIOS = (0.1, 0.3, 1.0, 0.03, 3.0, 0.01)
TEST_INTERVAL = 5


class Stop(Exception):
    pass


def parts(case):
    if case.native:
        return case.native()
    problem = case.declare()
    functions, operators = zip(*((t.function, t.operator) for t in problem.terms), strict=True)
    if len(functions) == 1:
        return problem.loss, functions[0], operators[0]
    sizes = [operator.shape[0] for operator in operators]
    return problem.loss, pyproximal.VStack(functions, sizes), pylops.VStack(operators)


def spectral_norm(operator):
    return 1.02 * svds(operator, 1, tol=0.1, return_singular_vectors=False, random_state=0)[0]


def fista(case, backtracking, **options):
    loss, function, _ = parts(case)
    tau = None if backtracking else 1 / (loss.sigma * spectral_norm(loss.Op) ** 2)
    start = np.zeros(loss.Op.shape[1])
    return primal.ProximalGradient(loss, function, start, tau=tau, acceleration="fista", **options)


def anderson(case, **options):
    loss, function, _ = parts(case)
    tau, start = 1 / (loss.sigma * spectral_norm(loss.Op) ** 2), np.zeros(loss.Op.shape[1])
    return primal.AndersonProximalGradient(loss, function, start, tau=tau, **options)


def primal_dual(case, solver, ratio, **options):
    loss, function, operator = parts(case)
    norm, start = spectral_norm(operator), np.zeros(operator.shape[1])
    if solver is primal.LinearizedADMM:
        return solver(loss, function, operator, start, ratio * norm, ratio / norm, **options)[0]
    answer = solver(loss, function, operator, start, ratio / norm, 1 / (ratio * norm), **options)
    return answer[0] if isinstance(answer, tuple) else answer


def candidates(case):
    if parts(case)[2] is None:
        yield "FISTA", partial(fista, case, False)
        yield "FISTA, backtracking", partial(fista, case, True)
        yield "Anderson", partial(anderson, case)
        return
    for ratio in STEP_RATIOS:
        yield f"PrimalDual {ratio}", partial(primal_dual, case, primaldual.PrimalDual, ratio)
    yield "AdaptivePrimalDual", partial(primal_dual, case, primaldual.AdaptivePrimalDual, 0.1)
    yield "LinearizedADMM", partial(primal_dual, case, primal.LinearizedADMM, 0.1)


def iterations_needed(run, is_accurate, patience):
    """Return the iterations and seconds to an accurate answer, or None if it takes too long."""
    count, spent, resumed = 0, 0.0, time.perf_counter()

    def watch(x):
        nonlocal count, spent, resumed
        count, spent = count + 1, spent + time.perf_counter() - resumed
        if spent > patience or (count % TEST_INTERVAL == 0 and is_accurate(x)):
            raise Stop
        resumed = time.perf_counter()

    try:
        run(niter=100_000, callback=watch)
    except Stop:
        if spent <= patience:
            return count, spent
    return None


def best_solver(case, is_accurate, patience):
    """Return the fastest solver's name and a call that runs it, or None if all are too slow."""
    best = None
    for name, run in candidates(case):
        needed = iterations_needed(run, is_accurate, patience)
        if needed:
            best, patience = (name, partial(run, niter=needed[0])), needed[1]
    return best
