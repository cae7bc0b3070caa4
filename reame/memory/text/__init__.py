"""Stored text: whole replies, and the archive that drafts come from."""
