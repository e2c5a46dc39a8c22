"""Data fits."""
