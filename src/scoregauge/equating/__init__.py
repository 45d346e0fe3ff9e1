"""Equating two forms of one calibration, and the error of doing so."""
