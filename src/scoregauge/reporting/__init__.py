"""Figures, formatted tables and HTML reports."""
