"""Loaded models, and what differs between their families."""
