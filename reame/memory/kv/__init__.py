"""Blocks of KV: their files, their index, and the search for the longest stored prefix."""
