"""The accuracy of a test's scores: picks the tables, and adds error estimates and intervals."""
