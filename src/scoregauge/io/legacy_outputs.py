"""Recognizing the output that version 0.1 wrote without a manifest: scores and studies."""

import io
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from scoregauge.io.table_writers import sanitize_csv_table

_REPORT_FOOTER = b"<footer>Made with scoregauge "
_STUDY_SUFFIXES = {"tables": (".csv", ".parquet", ".md", ".tex"), "figures": (".png", ".pdf")}
_SCORE_COLUMNS = {
    *("sum", "tcc", "tcc_fit", "sum_eap", "sum_map", "mle", "wle", "map", "eap", "weighted")
}


def is_legacy_output(path: Path, command: str) -> bool:
    """Return whether the contents of the existing file `path` show that `command` wrote it."""
    try:
        if path.is_symlink() or not path.is_file():
            return False
        if command == "score":
            return _is_score_file(path)
        return command == "study" and _is_study_file(path)
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException):
        return False


def _is_study_file(path: Path) -> bool:
    if path.name == "report.html":
        return _REPORT_FOOTER in path.read_bytes()[-200:]
    kind = path.parent.name
    contents = json.loads((path.parent / "contents.json").read_bytes())
    stems = ["results", "summary", *contents["tables"]] if kind == "tables" else list(contents)
    names = {stem + suffix for stem in stems for suffix in _STUDY_SUFFIXES[kind]}
    if kind == "tables":
        names -= {"results.md", "results.tex", "summary.md", "summary.tex"}
    return path.name in names or path.name == "contents.json"


def _is_score_file(path: Path) -> bool:
    """The Parquet file has score columns and no statistics, and the CSV is its exact copy."""
    with pyarrow.parquet.ParquetFile(path.with_suffix(".parquet")) as scores:
        if (
            scores.schema_arrow.metadata
            or _SCORE_COLUMNS.isdisjoint(scores.schema_arrow.names)
            or scores.metadata.row_group(0).column(0).is_stats_set
        ):
            return False
        if path.suffix == ".parquet":
            return True
        with path.open("rb") as csv_file:
            for index, batch in enumerate(scores.iter_batches()):
                expected = io.BytesIO()
                options = pyarrow.csv.WriteOptions(include_header=index == 0)
                pyarrow.csv.write_csv(sanitize_csv_table(pa.table(batch)), expected, options)
                if csv_file.read(expected.tell()) != expected.getvalue():
                    return False
            return not csv_file.read(1)
