"""Results that are one table, as a Parquet file and a CSV file. Scores are written in batches."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from scoregauge.analysis.examinee_scores import ScoreColumns
from scoregauge.core.errors import InputError, prefix_errors
from scoregauge.core.parallel import map_stream
from scoregauge.core.progress import track_progress
from scoregauge.core.types import IntArray
from scoregauge.io.responses import Batch, ResponseFile
from scoregauge.io.table_writers import sanitize_csv_table, write_parquet
from scoregauge.io.writing import open_output_files

_SUFFIXES = (".parquet", ".csv")


def get_table_paths(out: Path) -> list[Path]:
    """Return the paths of the Parquet file and the CSV file that `out` stands for."""
    if out.is_dir() or out.suffix.lower() not in _SUFFIXES:
        raise InputError(f"`out` must name a .csv or .parquet file; got {out}. Both are written.")
    return [
        out if out.suffix.lower() == suffix else out.with_suffix(suffix) for suffix in _SUFFIXES
    ]


def write_table_files(table: pd.DataFrame, out: Path, command: str) -> list[Path]:
    """Write `table` in both formats, and return the paths."""
    paths = get_table_paths(out)
    with open_output_files(paths, command) as (parquet_path, csv_path):
        pyarrow.csv.write_csv(sanitize_csv_table(write_parquet(table, parquet_path)), csv_path)
    return paths


def write_scores(
    responses: ResponseFile,
    score_batch: Callable[[IntArray, Mapping[str, pa.Array]], ScoreColumns],
    paths: Sequence[Path],
    inputs: Iterable[Path],
) -> int:
    """Write one row for each examinee to `paths`, and return the number of rows."""

    def process_batch(batch: Batch, has_header: bool = False) -> tuple[pa.Table, pa.Buffer]:
        with prefix_errors(responses.path):
            scores = score_batch(batch.responses.codes, batch.extra_columns)
        arrays = {name: pa.array(values, from_pandas=True) for name, values in scores.items()}
        table = pa.table(batch.extra_columns | arrays)
        return table, _format_csv(table, has_header)

    examinee_count = 0
    with ExitStack() as stack:
        parquet_path, csv_path = stack.enter_context(open_output_files(paths, "score", inputs))
        batches = iter(responses)
        # The first batch fixes the schema, and fills the caches that the threads share.
        first_table, first_text = process_batch(next(batches), has_header=True)
        parquet_writer = pyarrow.parquet.ParquetWriter(
            parquet_path, first_table.schema, use_dictionary=False, write_statistics=False
        )
        stack.enter_context(parquet_writer)
        csv_file = stack.enter_context(csv_path.open("wb"))
        progress = track_progress("Scoring", responses.row_count, "rows")
        advance_progress = stack.enter_context(progress)
        later_results = map_stream(process_batch, batches)
        for table, text in itertools.chain([(first_table, first_text)], later_results):
            parquet_writer.write_table(table)
            csv_file.write(text)
            examinee_count += len(table)
            advance_progress(len(table))
    return examinee_count


def _format_csv(table: pa.Table, has_header: bool) -> pa.Buffer:
    stream = pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=has_header, batch_size=8192)
    pyarrow.csv.write_csv(sanitize_csv_table(table), stream, options)
    return stream.getvalue()
