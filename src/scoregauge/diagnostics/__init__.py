"""Model fit: statistics for items, item pairs, groups and examinees, and their flags."""
