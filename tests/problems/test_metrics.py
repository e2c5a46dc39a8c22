import pytest

from proxfuse.problems import clustering_error


def test_the_outliers_label_matches_only_itself():
    assert clustering_error([0, 0, 1, -1], [-1, -1, 5, 0]) == 0.75
    assert clustering_error(["a", "b", "b"], [1, 0, -1]) == pytest.approx(1 / 3)
