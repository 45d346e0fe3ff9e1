"""Testlets: their specific factors are integrated out, and theta stays a scalar."""
