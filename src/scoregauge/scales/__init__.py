"""Reported scales and cut scores."""
