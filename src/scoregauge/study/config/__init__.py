"""The config of a study: its schema, and how it is read."""
