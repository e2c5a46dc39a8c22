"""What a model file can hold, one module for each family of estimators.

A module has ``ESTIMATORS``, names in ``proxfuse.problems``; ``RECORDS``, frozen dataclasses by
their module under ``proxfuse.problems``; and ``migrate``. That edits an estimator of format 1 or 2,
in place and as plain data, into today's. It may put in a `Record` or a finished object.

The names are part of the file format: a class may move, but a new name needs a migration.
"""

from . import clustering, dynamics, pursuit, regression, segments

FAMILIES = (clustering, dynamics, pursuit, regression, segments)
