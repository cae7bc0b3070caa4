"""Choosing an answer, and knowing how far to trust it."""
