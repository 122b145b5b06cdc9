"""Serving a model, keeping its users' feedback, and putting a better model in its place."""
