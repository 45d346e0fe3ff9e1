"""Reliability, bias, CSEM and classification: sums over a score table."""
