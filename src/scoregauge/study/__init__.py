"""Studies: a config to conditions, seeds and batches, and each condition to its rows."""
