"""Smooth terms."""
