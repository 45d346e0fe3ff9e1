"""Where the packaged workflow is, and where a study's files go."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
# A wheel carries the workflow inside the package; a checkout has it at the top.
ROOT = PACKAGE / "_workflow" if (PACKAGE / "_workflow").is_dir() else PACKAGE.parents[1]
PACKAGED = ("recursion", "number_correct", "local_reliability", "equating")
TEMPLATES = ("recovery", "misspecified", "custom")
RULE_NAMES = (
    *("all", "describe_study", "prepare", "manipulate", "analyse", "simulate"),
    *("monte_carlo", "tables", "figures", "report"),
)
METHOD_FILES = {"recursion": "analysed.parquet", "simulation": "simulated.parquet"}
PROGRESS_VARIABLE = "SCOREGAUGE_JOB_LIST"
"""The environment variable that names the file in which the Snakefile lists its jobs."""
DEPOSITED_CONFIG_NAME = "study.yaml"


def read_json(path: Path) -> dict[str, Any]:
    """Return the JSON object in `path`, or an empty one if the file is absent or holds none."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


@dataclass(frozen=True)
class StudyPaths:
    """The files of one study. The workflow's rules declare the same paths."""

    directory: Path

    @property
    def description(self) -> Path:
        return self.directory / "study.json"

    @property
    def monte_carlo_check(self) -> Path:
        return self.directory / "monte_carlo_check.parquet"

    @property
    def source(self) -> Path:
        return self.directory / "source"

    def locate_config_directory(self, description: dict[str, Any]) -> Path:
        """Return the config's directory, which study.json's `description` gives relative to it."""
        return (self.directory.resolve() / description["directory"]).resolve()

    def get_batch_file(self, batch: str, name: str) -> Path:
        return self.directory / "batches" / batch / name

    def get_index(self, kind: str) -> Path:
        """Return the file with the captions of `kind`, which is "tables" or "figures"."""
        return self.directory / f"{kind}.json"


def format_replay_command(paths: StudyPaths, condition: str, replication: int) -> str:
    directory = paths.directory.resolve()
    arguments = [
        "scoregauge",
        "replay",
        directory.parents[1],
        directory.name,
        condition,
        replication,
    ]
    return f"Replay it with: {shlex.join(map(str, arguments))}"
