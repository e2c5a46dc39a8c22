"""Solving the linear system of an x-step."""
