"""The public functions and their result classes, one module for each topic."""
