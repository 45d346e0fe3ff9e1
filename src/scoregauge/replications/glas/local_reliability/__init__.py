"""The `local_reliability` study: Tables 11.2 and 11.3."""
