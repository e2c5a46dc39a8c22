"""Seeded generators of data with a planted truth."""

from .corrupted import *  # noqa: F403
from .curves import *  # noqa: F403
from .piecewise import *  # noqa: F403
from .subspaces import *  # noqa: F403
