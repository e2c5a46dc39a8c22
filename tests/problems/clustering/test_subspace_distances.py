import numpy as np
import pytest

from proxfuse.problems.clustering.distances import (
    principal_angles,
    projection_distance,
    subspace_error,
)


def planted(angles, n_features=9, seed=0):
    """Two subspaces at known principal angles, in bases that are not orthonormal."""
    rng, dim = np.random.default_rng(seed), len(angles)
    frame = np.linalg.qr(rng.normal(size=(n_features, 2 * dim)))[0]
    turned = frame[:, :dim] * np.cos(angles) + frame[:, dim:] * np.sin(angles)
    return frame[:, :dim] @ rng.normal(size=(dim, dim)), turned @ rng.normal(size=(dim, dim))


@pytest.mark.parametrize("angles", [[0.1, 0.7, 1.5], [1e-9, 2e-9], [np.pi / 2]])
@pytest.mark.parametrize("unit", [1e-100, 1.0, 1e100])
def test_planted_angles_are_measured(angles, unit):
    first, second = planted(angles)
    assert principal_angles(unit * first, second) == pytest.approx(angles, rel=1e-4, abs=0)
    expected = np.sum(np.sin(angles) ** 2)
    assert projection_distance(unit * first, second) == pytest.approx(expected, rel=1e-4, abs=0)


def test_distance_is_the_papers_formula_for_unequal_dimensions():
    rng = np.random.default_rng(0)
    S, V = (np.linalg.qr(rng.normal(size=(7, dim)))[0] for dim in (2, 4))
    assert projection_distance(S, V) == pytest.approx(np.sum((S @ S.T - V @ V.T) ** 2) / 2)
    assert len(principal_angles(S, V)) == 2


def test_error_matches_the_subspaces_first():
    (a, near_a), (b, near_b) = planted([0.1, 0.2]), planted([0.05, 0.3], seed=1)
    expected = 2 * np.sum(np.sin([0.1, 0.2, 0.05, 0.3]) ** 2)
    assert subspace_error([a, b], [near_b, near_a]) == pytest.approx(expected)


def test_mismatches_are_named():
    with pytest.raises(ValueError, match="3 and 4 rows"):
        principal_angles(np.eye(3, 2), np.eye(4, 2))
    with pytest.raises(ValueError, match="equally many"):
        subspace_error([np.eye(3, 2)], [])
    with pytest.raises(ValueError, match="NaN"):
        projection_distance([np.nan, 1], [0, 1])
