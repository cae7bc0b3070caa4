"""Fields that are copied from the text: a value, which may be absent, or a list of values."""
