"""The tables, figures and report of a study."""
