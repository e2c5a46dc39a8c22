"""Names that `sysid` still imports from here."""

from ..models.grams import RIDGE, add_row, group_grams, least_squares, outlier_distance
from ..models.noise import student_weights

__all__ = [
    "RIDGE",
    "add_row",
    "group_grams",
    "least_squares",
    "outlier_distance",
    "student_weights",
]
