"""A run's files: its folder, what it belongs to, and the models that are merged from it."""
