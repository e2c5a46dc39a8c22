"""A user's parts take about as many iterations as ours, on the sum-of-norms regression (20)."""

import numpy as np
import pytest

import proxfuse as pf

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (200, 2))
Y = np.abs(X[:, 0]) - X[:, 1] + 0.1 * RNG.normal(size=200)
GRAPH, ROWS = pf.knn_graph(X, 6), pf.Rowwise(np.c_[X, np.ones(200)])
WEIGHTS = RNG.uniform(0.1, 0.3, GRAPH.n_edges)


class Plain:
    def __call__(self, x):
        return WEIGHTS @ np.linalg.norm(x.reshape(-1, 3), axis=1)

    def prox(self, x, tau):
        return Lengths().shrink(x.reshape(-1, 3), tau * WEIGHTS).ravel()


class Subclass(pf.Prox):
    __call__, minimise = Plain.__call__, Plain.prox


class Lengths(pf.GroupNorm):
    def norms(self, rows):
        return np.linalg.norm(rows, axis=1)

    def shrink(self, rows, thresholds):
        return rows * (1 - thresholds / np.maximum(self.norms(rows), thresholds))[:, None]


class Squares:
    def __call__(self, r):
        return r @ r

    def grad(self, r):
        return 2 * r


def solved(loss, norm):
    problem = pf.Problem((200, 3), loss, [pf.Term(norm, pf.Differences(GRAPH))])
    return pf.solve(problem, pf.ADMM())


@pytest.mark.parametrize("norm", [Plain(), Subclass(), Lengths(WEIGHTS)])
def test_own_parts_are_as_quick_as_ours(norm):
    ours = solved(pf.LeastSquares(ROWS, Y), pf.GroupL2(WEIGHTS))
    theirs = solved(pf.Term(Squares(), ROWS, offset=Y), norm)
    assert theirs.objective == pytest.approx(ours.objective, rel=1e-5)
    assert theirs.n_iter <= 1.5 * ours.n_iter
