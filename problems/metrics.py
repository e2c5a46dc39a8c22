"""Scores of a clustering against known labels."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix


def clustering_error(true_labels: ArrayLike, labels: ArrayLike) -> float:
    """Share of samples mislabelled under the best one-to-one matching of labels.

    Examples
    --------
    >>> clustering_error([0, 0, 1, 1], [1, 1, 0, 1])
    0.25
    """
    counts = contingency_matrix(np.asarray(true_labels), np.asarray(labels))
    matched = counts[linear_sum_assignment(counts, maximize=True)].sum()
    return float(1 - matched / counts.sum())
