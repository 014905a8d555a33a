"""Watching a model in use."""
