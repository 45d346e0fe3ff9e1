"""Composites of subtests that measure correlated abilities."""
