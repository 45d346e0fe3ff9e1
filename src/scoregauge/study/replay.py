"""Running one replication again, in the foreground."""

from pathlib import Path

import pandas as pd

from scoregauge.core.errors import InputError, format_list, format_unknown_value_message
from scoregauge.study.analyses import select_analysis
from scoregauge.study.analyses.base import Row
from scoregauge.study.execution import load_conditions
from scoregauge.study.paths import StudyPaths, read_json
from scoregauge.study.replication import Replication


def load_replication(directory: Path, study: str, condition: str, number: int) -> Replication:
    """Return a replication of the results in `directory`.

    `condition` is a value of the column `condition`, its first characters, or its number from 1.
    The user's code is the config's own if that still exists, and otherwise the deposited copy.
    """
    results = directory if (directory / study / "study.json").exists() else directory / "results"
    paths = StudyPaths(results / study)
    description = read_json(paths.description)
    if "sources" not in description:
        names = [path.parent.name for path in results.glob("*/study.json")]
        if study in names:
            raise InputError(f"'{study}' was run by an earlier version. Run the study again.")
        raise InputError(f"'{results}': {format_unknown_value_message('study', study, names)}")
    code_directory = paths.locate_config_directory(description)
    if not all((code_directory / name).exists() for name in description["inputs"]):
        code_directory = paths.source
    conditions, context = load_conditions(description, code_directory)

    listed = [conditions[each["cache_key"]] for each in description["conditions"]]
    matches = {each.key: each for each in reversed(listed) if each.key.startswith(condition)}
    if condition.isdecimal() and len(condition) < 7 and 1 <= int(condition) <= len(listed):
        matches = {condition: listed[int(condition) - 1]}
    if len(matches) != 1:
        raise InputError(
            f"CONDITION must be a number from 1 to {len(listed)}, or identify one of "
            f"{format_list(each.key for each in listed)}; got '{condition}'."
        )
    [selected] = matches.values()
    limit = max(each.replications for each in listed if each.key == selected.key)
    if not 1 <= number <= limit:
        raise InputError(f"REPLICATION must be from 1 to {limit}; got {number}.")
    return Replication(selected, number, context)


def run_replication(replication: Replication) -> pd.DataFrame:
    """Return the rows of `replication`. A failure propagates, with its traceback."""
    analysis = select_analysis(replication.settings, replication.context.directory)
    table = pd.DataFrame(list(analysis.run(replication)), columns=Row._fields)
    return table[["estimator", "index", "at", "value", "error"]]
