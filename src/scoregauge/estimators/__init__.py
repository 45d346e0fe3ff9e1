"""From the rows of a score table to scores."""
