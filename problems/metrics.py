"""Scores of a clustering against known labels."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix


def clustering_error(true_labels: ArrayLike, labels: ArrayLike) -> float:
    """Share of samples mislabelled under the best one-to-one matching of labels.

    The label -1 marks an outlier, and matches only itself.

    Examples
    --------
    >>> clustering_error([0, 0, 1, 1], [1, 1, 0, 1])
    0.25
    >>> clustering_error([0, 0, 1, 1], [0, 0, -1, -1])
    0.5
    """
    truth, found = np.asarray(true_labels), np.asarray(labels)
    counts = contingency_matrix(truth, found)
    # Rows and columns are in the order of the sorted labels.
    allowed = counts * np.equal.outer(np.unique(truth) == -1, np.unique(found) == -1)
    matched = allowed[linear_sum_assignment(allowed, maximize=True)].sum()
    return float(1 - matched / counts.sum())
