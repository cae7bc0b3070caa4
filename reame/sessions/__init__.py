"""Conversations that the engine keeps, live and saved."""
