"""Items, tests, populations and grids."""
