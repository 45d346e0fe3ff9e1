"""Test designs: which examinees take which items."""
