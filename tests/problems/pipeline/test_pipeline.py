"""The pipeline on a model from outside the package, against planted truth and closed forms."""

import numpy as np
import pytest
from scipy import stats
from sklearn.mixture import GaussianMixture

from proxfuse import knn_graph
from proxfuse.problems import clustering_error, convex_clustering_problem
from proxfuse.problems.pipeline.em import EM, ascend
from proxfuse.problems.pipeline.labels import memberships_of
from proxfuse.problems.pipeline.local_model import LocalModel
from proxfuse.problems.pipeline.moves import reductions
from proxfuse.problems.pipeline.noise import rounding_variances, student_log_density
from proxfuse.problems.pipeline.procedure import fit_mixture


class Levels(LocalModel):
    """Gaussians on a line, with one variance."""

    def spec(self, rows, graph):
        return convex_clustering_problem(rows, graph, 1.0)

    def fit(self, rows, weights, previous):
        levels = weights @ rows / weights.sum(axis=1, keepdims=True)
        return levels, np.sqrt(np.sum(weights * (rows.T - levels) ** 2) / weights.sum())

    def log_likelihood(self, rows, parameters):
        levels, noise = parameters
        return -(((rows.T - levels) / noise) ** 2) / 2 - np.log(noise * np.sqrt(2 * np.pi))

    def n_parameters(self, parameters):
        return len(parameters[0]) + 1


def levels(count, gap=10.0, size=60):
    labels = np.arange(count).repeat(size)
    return (gap * labels + np.random.default_rng(count).normal(size=len(labels)))[:, None], labels


@pytest.mark.parametrize("count", [1, 3, 25])
def test_the_count_is_found(count):
    rows, labels = levels(count)
    fit = fit_mixture(Levels(), rows, knn_graph(rows, 6))
    assert fit.count == count
    assert clustering_error(labels, fit.labels) == 0


@pytest.mark.parametrize("count", [2, 5])
def test_a_given_count_is_kept_to(count):
    rows, _ = levels(4)
    assert fit_mixture(Levels(), rows, knn_graph(rows, 6), n_components=count).count == count


def test_em_reaches_the_likelihood_that_scikit_learn_does():
    rows, labels = levels(3, gap=3.0)
    fit = EM(Levels(), rows, tol=1e-10, max_steps=999).refine(memberships_of(labels))
    start = {"means_init": [[0], [3], [6]], "random_state": 0}
    peer = GaussianMixture(3, covariance_type="tied", tol=1e-10, max_iter=999, **start).fit(rows)
    assert fit.log_likelihoods.mean() == pytest.approx(peer.score(rows), abs=1e-6)


def test_without_tries_only_a_component_that_does_not_pay_is_dropped():
    rows, labels = levels(2)
    em, start = EM(Levels(), rows), memberships_of(labels)
    assert reductions(em.step(start), penalty=5, tries=0, most=0) == []
    labels[rows.argmax()] = 2
    (smaller,) = reductions(em.step(memberships_of(labels)), penalty=5, tries=0, most=0)
    assert smaller.sum(axis=1) == pytest.approx([60, 60], abs=2)


def test_steps_that_cycle_are_stopped():
    steps = []
    ascend(lambda state: steps.append(state) or (state + 1) % 3, 0, float, 0.1, 100)
    assert steps == [0, 1, 2]


def test_students_density():
    points = np.random.default_rng(0).normal(size=(5, 3))
    expected = stats.multivariate_t(np.zeros(3), df=4).logpdf(points)
    assert student_log_density((points**2).sum(axis=1), 3, 4) == pytest.approx(expected)


def test_rounding_is_told_from_exact_values():
    x = np.random.default_rng(0).uniform(0, 5, 2000)
    spoilt = np.r_[np.nan, x[1:20], x[20:].round(1)]
    two_atoms = np.where(x < 1, 0, np.where(x > 4, 5, x))
    X = np.c_[x, (x + 900).round(2).astype(np.float32), spoilt, two_atoms, np.tile(x[:500], 4)]
    assert np.sqrt(12 * rounding_variances(X)) == pytest.approx([0, 0.01, 0.1, 0, 0], rel=0.01)
