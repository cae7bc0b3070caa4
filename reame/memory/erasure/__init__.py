"""Erasing what a user has left, in every process and wherever it is stored."""
