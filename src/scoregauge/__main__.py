"""`python -m scoregauge`."""

from scoregauge.cli import run_process

raise SystemExit(run_process())
