"""The ways to build a score table: P(class of patterns | theta)."""
