"""Measures tasks on public data."""
