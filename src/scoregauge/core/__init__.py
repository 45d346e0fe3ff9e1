"""What every layer shares: array types, the input error, compilation and threads."""
