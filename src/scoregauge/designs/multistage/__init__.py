"""Multistage tests: their routing table, and the score tables of their paths."""
