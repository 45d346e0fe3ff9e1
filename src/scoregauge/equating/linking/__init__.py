"""Linking: the linear transformation between the theta scales of two calibrations."""
