"""Hashes of settings, files and code."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path, PurePosixPath

from scoregauge.study import paths

# Any other module counts as engine code, so a new one cannot be overlooked.
_PRESENTATION_DIRECTORIES = ("cli", "reporting", "study/reporting", "replications")
_NUMERICAL_LIBRARIES = ("numpy", "scipy", "numba")


def _normalize_value(value: object) -> object:
    if isinstance(value, Mapping):
        return {str(key): _normalize_value(element) for key, element in value.items()}
    if isinstance(value, list | tuple):
        return [_normalize_value(element) for element in value]
    if isinstance(value, float):
        return int(value) if value.is_integer() else f"{value:.11g}"
    return value


def hash_value(value: object) -> str:
    """Return a hash of JSON data that ignores key order, `1.0` for `1`, and last digits."""
    text = json.dumps(_normalize_value(value), sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_engine_file(path: PurePosixPath) -> bool:
    is_presentation = any(path.is_relative_to(name) for name in _PRESENTATION_DIRECTORIES)
    return not is_presentation or "estimators" in path.with_suffix("").parts


@cache
def hash_code(*, engine_only: bool) -> str:
    """Return a hash of the package's code, or of the part that computes a study's rows."""
    files = {
        PurePosixPath(path.relative_to(paths.PACKAGE).as_posix()): path
        for path in paths.PACKAGE.rglob("*")
        if path.suffix in (".py", ".html") and "_workflow" not in path.parts[-4:]
    }
    hashes = {
        str(name): hash_file(path)
        for name, path in files.items()
        if not engine_only or _is_engine_file(name)
    }
    return hash_value([hashes, [version(name) for name in _NUMERICAL_LIBRARIES]])
