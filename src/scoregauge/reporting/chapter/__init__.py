"""The technical-report chapter over several tests and forms."""
