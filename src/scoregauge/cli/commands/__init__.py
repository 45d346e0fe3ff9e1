"""One module for each command. The module NAME defines the command `run_NAME`."""
