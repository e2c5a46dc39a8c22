"""Names that `sysid` still imports from here."""

from ..models.samples import Coordinates, Samples, prepare, without_wild_values

__all__ = ["Coordinates", "Samples", "prepare", "without_wild_values"]
