"""Choosing an answer, and knowing how far to trust it."""

SCORING_VERSION = "3"
"""Of labels, JSON and votes. An answer that was stored under another is computed again."""
