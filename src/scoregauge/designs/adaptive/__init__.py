"""Adaptive tests: their rules, item selection, and the tree of responses."""
