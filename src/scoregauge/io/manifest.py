"""Manifests, which record the files that a run wrote so that a later run may replace them."""

import json
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from scoregauge.core.errors import InputError
from scoregauge.core.version import VERSION

FORMAT_VERSION = 1
MANIFEST_NAME = "run.json"
"""The manifest of an output directory."""
FILE_MANIFEST_NAME = ".scoregauge.json"
"""The manifest of single output files, which share their directory with anything else."""

_CHUNK_BYTE_COUNT = 1 << 20


def read_manifest(directory: Path, name: str = MANIFEST_NAME) -> dict[str, Any] | None:
    """Return the manifest `name` in `directory`, or None if that file is not a manifest."""
    try:
        manifest = json.loads((directory / name).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return None
    if not isinstance(manifest, dict) or not {"format", "version", "command"} <= manifest.keys():
        return None
    validate_format_version(manifest, directory / name)
    file_names = manifest.get("files")
    if not isinstance(file_names, list) or not all(isinstance(name, str) for name in file_names):
        return None
    manifest["files"] = [name for name in file_names if is_contained_path(directory, name)]
    return {"complete": False, "checksums": {}, **manifest}


def validate_format_version(record: Mapping[str, Any], path: Path) -> None:
    """Raise unless `record`, read from `path`, has a storage format that this version reads."""
    if record.get("format") != FORMAT_VERSION:
        raise InputError(
            f"'{path}' has storage format {record.get('format')}, written by scoregauge "
            f"{record.get('version')}; version {VERSION} reads format {FORMAT_VERSION}. "
            "Upgrade scoregauge."
        )


def format_manifest(
    command: str,
    file_names: Iterable[str],
    checksums: Mapping[str, str],
    settings: Mapping[str, Any],
    *,
    complete: bool,
) -> str:
    """Return a manifest as JSON."""
    manifest = {
        "format": FORMAT_VERSION,
        "version": VERSION,
        "command": command,
        "complete": complete,
        "settings": settings,
        "files": sorted(file_names),
        "checksums": dict(sorted(checksums.items())),
    }
    return json.dumps(manifest, indent=1, default=str)


def compute_checksum(path: Path) -> str:
    """Return the size and CRC-32 of a file, which reveal whether it was edited."""
    checksum = byte_count = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTE_COUNT):
            checksum = zlib.crc32(chunk, checksum)
            byte_count += len(chunk)
    return f"{byte_count}:{checksum:08x}"


def is_modified(directory: Path, name: str, manifest: Mapping[str, Any]) -> bool:
    """Return whether the file `name` exists, and is no longer the one that `manifest` lists."""
    path = directory / name
    if path.is_symlink() or path.is_dir():
        return True
    expected_checksum = manifest["checksums"].get(name)
    return path.exists() and expected_checksum not in (None, compute_checksum(path))


def is_contained_path(directory: Path, name: str) -> bool:
    """Return whether the relative path `name` stays in `directory`, through no symbolic link."""
    relative_path = PurePosixPath(name)
    parent = directory.resolve() / relative_path.parent
    is_plain = not relative_path.is_absolute() and ".." not in relative_path.parts
    return is_plain and bool(relative_path.name) and parent.resolve() == parent
