"""`scoregauge replay`."""

import sys
import traceback
from pathlib import Path

import click

from scoregauge.cli.command import define_command
from scoregauge.cli.option import PATH, add_option
from scoregauge.cli.terminal import print_summary


@define_command("replay", examples=["scoregauge replay mine my_study 3f2a 17 --pdb"])
@click.argument("directory", metavar="OUTPUT_DIRECTORY", type=PATH)
@click.argument("study")
@click.argument("condition")
@click.argument("number", metavar="REPLICATION", type=int)
@add_option("--pdb", "use_debugger", is_flag=True, help="open the debugger where it fails")
def run_replay(
    *, directory: Path, study: str, condition: str, number: int, use_debugger: bool
) -> int:
    """Run one replication of a study again, in the foreground.

    CONDITION is a value of the results' column `condition`, its first characters, or the
    condition's number. Nothing is written.
    """
    from scoregauge.study.analyses.base import ReplicationError
    from scoregauge.study.replay import load_replication, run_replication

    replication = load_replication(directory, study, condition, number)
    try:
        table = run_replication(replication)
    except Exception as error:
        cause = (isinstance(error, ReplicationError) and error.__cause__) or error
        traceback.print_exception(cause, file=sys.stderr)
        if use_debugger:
            import pdb

            pdb.post_mortem(cause.__traceback__)
        return 1
    text = table.dropna(axis=1, how="all").to_string(index=False, na_rep="", float_format=str)
    print_summary(*text.splitlines())
    return 0
