"""The command line. Numerical libraries are imported only when a command runs."""

from scoregauge.cli.application import main, run_process

__all__ = ["main", "run_process"]
