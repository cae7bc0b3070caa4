"""Fields that are chosen from a list: one label, or several tags."""
