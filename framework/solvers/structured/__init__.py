"""Engines that work on less than the whole problem, which the default `solve` tries first."""
