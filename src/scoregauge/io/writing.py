"""The one way in which output reaches the disk.

Files are written to a staging directory, and renamed into place under a lock. A run replaces only
the files that a manifest lists and that nobody has edited since, and never one of its own inputs.
"""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from scoregauge.core.errors import InputError, format_list
from scoregauge.io.legacy_outputs import is_legacy_output
from scoregauge.io.manifest import (
    FILE_MANIFEST_NAME,
    MANIFEST_NAME,
    compute_checksum,
    format_manifest,
    is_modified,
    read_manifest,
)
from scoregauge.io.provenance import get_provenance
from scoregauge.io.staging import create_staging_directory, lock_directory
from scoregauge.io.table_writers import (
    read_record,
    sanitize_csv_table,
    write_parquet,
    write_table,
    write_workbook,
)

__all__ = [
    "create_staging_directory",
    "lock_directory",
    "open_output_directory",
    "open_output_files",
    "read_manifest",
    "read_record",
    "sanitize_csv_table",
    "validate_output_directory",
    "validate_output_files",
    "validate_output_paths",
    "write_atomically",
    "write_parquet",
    "write_table",
    "write_workbook",
]


@contextmanager
def open_output_directory(
    directory: Path, command: str, inputs: Iterable[Path] = (), **settings: Any
) -> Iterator[Path]:
    """Yield a staging directory. Its files then replace those of the last run in `directory`.

    `inputs` are never replaced, and `settings` are recorded in run.json.
    """
    with create_staging_directory(directory) as staging_directory:
        yield staging_directory
        checksums = _compute_checksums(staging_directory)
        with lock_directory(directory):
            previous_names = validate_output_directory(directory, command, checksums, inputs)
            settings = {**get_provenance().settings, **settings}
            names = {*checksums, MANIFEST_NAME}
            manifests = (
                format_manifest(command, names | previous_names, {}, settings, complete=False),
                format_manifest(command, names, checksums, settings, complete=True),
            )
            _replace_files(staging_directory, directory / MANIFEST_NAME, manifests, previous_names)


def validate_output_directory(
    directory: Path, command: str, names: Collection[str] = (), inputs: Iterable[Path] = ()
) -> set[str]:
    """Raise unless `command` may write the files `names`. Return those that it would delete."""
    manifest = read_manifest(directory)
    if manifest is None:
        legacy_paths = [path for path in directory.glob("*") if command == "study"]
        own_names = {path.name for path in legacy_paths if is_legacy_output(path, command)}
        names = [*names, MANIFEST_NAME]
    elif manifest["command"] != command:
        raise InputError(
            f"'{directory}' holds the results of {manifest['command']}, not of {command}. "
            "Choose another `directory`."
        )
    else:
        listed_names = set(manifest["files"]) - {MANIFEST_NAME}
        own_names = {name for name in listed_names if not is_modified(directory, name, manifest)}
        # An edited table that stayed behind would pass for one of the new run's.
        names = [*names, *listed_names - own_names]
    validate_output_paths((directory / name for name in own_names.union(names)), inputs)
    _validate_unoccupied(directory, set(names) - own_names)
    return own_names


@contextmanager
def open_output_files(
    paths: Sequence[Path], command: str, inputs: Iterable[Path] = ()
) -> Iterator[list[Path]]:
    """Yield a staging path for each of `paths`, which share a directory with unrelated files."""
    directory, inputs = paths[0].parent, list(inputs)
    validate_output_files(paths, command, inputs)
    with create_staging_directory(directory) as staging_directory:
        yield [staging_directory / path.name for path in paths]
        new_checksums = _compute_checksums(staging_directory)
        with lock_directory(directory):
            validate_output_files(paths, command, inputs)
            manifest = read_manifest(directory, FILE_MANIFEST_NAME) or {"checksums": {}}
            other_checksums = {
                name: checksum
                for name, checksum in manifest["checksums"].items()
                if name not in new_checksums and (directory / name).exists()
            }
            checksums = other_checksums | new_checksums
            manifests = (
                format_manifest(command, checksums, other_checksums, {}, complete=False),
                format_manifest(command, checksums, checksums, {}, complete=True),
            )
            _replace_files(
                staging_directory, directory / FILE_MANIFEST_NAME, manifests, new_checksums
            )


def validate_output_files(paths: Sequence[Path], command: str, inputs: Iterable[Path] = ()) -> None:
    """Raise unless each of `paths` is absent, or is unedited output of an earlier run."""
    directory = paths[0].parent
    validate_output_paths(paths, inputs)
    manifest = read_manifest(directory, FILE_MANIFEST_NAME)

    def is_replaceable(path: Path) -> bool:
        if manifest and path.name in manifest["files"]:
            return not is_modified(directory, path.name, manifest)
        return is_legacy_output(path, command)

    _validate_unoccupied(directory, [path.name for path in paths if not is_replaceable(path)])


def validate_output_paths(paths: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
    """Raise if any of `paths` is one of `inputs`, or an input of the running command."""
    input_paths = [path for path in (*inputs, *get_provenance().input_paths) if path.exists()]
    for path in paths:
        if path.exists() and any(path.samefile(input_path) for input_path in input_paths):
            raise InputError(
                f"'{path}' is an input of this run, and would be replaced. Move it, or choose "
                "another `directory`."
            )


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a staging path that replaces `path` unconditionally. For intermediate files only."""
    with create_staging_directory(path.parent) as staging_directory:
        yield staging_directory / path.name
        (staging_directory / path.name).replace(path)


def _validate_unoccupied(directory: Path, names: Iterable[str]) -> None:
    """Raise if something exists at one of `names`, or a non-directory at one of their parents."""
    conflicts = set()
    for name in names:
        if os.path.lexists(directory / name):
            conflicts.add(name)
        for parent in PurePosixPath(name).parents[:-1]:
            if (directory / parent).is_symlink() or (directory / parent).is_file():
                conflicts.add(str(parent))
    if conflicts:
        raise InputError(
            f"'{directory}' contains files that would be replaced, and that scoregauge did not "
            f"write or that were edited since: {format_list(sorted(conflicts))}. Move them, or "
            "choose another `directory`."
        )


def _list_files(directory: Path) -> list[str]:
    paths = sorted(path for path in directory.rglob("*") if path.is_file())
    return [path.relative_to(directory).as_posix() for path in paths]


def _compute_checksums(directory: Path) -> dict[str, str]:
    return {name: compute_checksum(directory / name) for name in _list_files(directory)}


def _replace_files(
    staging_directory: Path,
    manifest_path: Path,
    manifests: tuple[str, str],
    previous_names: Collection[str],
) -> None:
    """Delete `previous_names` and move the staged files, between the two `manifests`."""
    directory, names = manifest_path.parent, _list_files(staging_directory)
    # Everything that needs disk space comes first, so that a full disk leaves the last run whole.
    pending_path, final_path = (staging_directory.parent / name for name in ("pending", "final"))
    pending_path.write_text(manifests[0], encoding="utf-8")
    final_path.write_text(manifests[1], encoding="utf-8")
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)

    # Deleting precedes moving, so that an interruption never leaves two runs' files side by side.
    pending_path.replace(manifest_path)
    for name in previous_names:
        (directory / name).unlink(missing_ok=True)
    for name in names:
        (staging_directory / name).replace(directory / name)
    final_path.replace(manifest_path)
    for parent in {(directory / name).parent for name in previous_names} - {directory}:
        with suppress(OSError):  # it is not empty
            parent.rmdir()
