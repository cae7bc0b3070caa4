"""Seeded generators of the text that the race sends. Every person, firm and figure in it is made up."""
