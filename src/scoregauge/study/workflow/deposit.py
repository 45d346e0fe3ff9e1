"""A study's source/ directory, from which it can be run again anywhere."""

import json
import platform
import shutil
from importlib.metadata import distributions
from pathlib import Path, PurePath
from typing import Any

import yaml

from scoregauge.core.errors import InputError
from scoregauge.core.version import VERSION
from scoregauge.io.writing import open_output_directory
from scoregauge.study.config.reading import read_document
from scoregauge.study.hashing import hash_file, hash_value
from scoregauge.study.paths import DEPOSITED_CONFIG_NAME, StudyPaths


def get_deposited_name(name: str) -> str:
    """Return where the input `name` is stored. Files of one outside directory stay together."""
    path = PurePath(name)
    if path.is_absolute() or ".." in path.parts:
        return f"external/{hash_value(path.parent.as_posix())[:8]}/{path.name}"
    return name


def _rename_inputs(document: Any, names: dict[str, str]) -> Any:
    """Return `document` with each reference to a file of `names` replaced."""
    if isinstance(document, dict):
        return {key: _rename_inputs(value, names) for key, value in document.items()}
    if isinstance(document, list):
        return [_rename_inputs(value, names) for value in document]
    if isinstance(document, str):
        file_name, separator, object_name = document.rpartition(":")
        return (
            names[file_name] + separator + object_name
            if file_name in names
            else names.get(document, document)
        )
    return document


def _format_requirements() -> str:
    versions = {each.metadata["Name"].lower(): each.version for each in distributions()}
    versions.pop("scoregauge", None)
    lines = [
        f"# scoregauge {VERSION}, on Python {platform.python_version()} ({platform.platform()})",
        *(f"{name}=={version}" for name, version in sorted(versions.items())),
    ]
    return "\n".join([*lines, ""])


def write_deposit(paths: StudyPaths, description: dict[str, Any]) -> None:
    """Copy the config, its inputs and the user's code, and list their hashes and the libraries."""
    directory = paths.locate_config_directory(description)
    if directory == paths.source.resolve():  # the study is being run from its own deposit
        return
    names = {name: get_deposited_name(name) for name in description["inputs"]}
    document = _rename_inputs(description["settings"], names)
    config_path = description["config_file"] and directory / description["config_file"]
    inputs = [directory / name for name in names] + [config_path] * bool(config_path)
    with open_output_directory(paths.source, "study", inputs) as staging_directory:
        for name, deposited_name in names.items():
            target = staging_directory / deposited_name
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(directory / name, target)
            if hash_file(target) != description["inputs"][name]:
                raise InputError(f"'{name}' changed while the study was running. Run it again.")
        if config_path and read_document(config_path) == document:
            shutil.copyfile(config_path, staging_directory / DEPOSITED_CONFIG_NAME)
        else:
            text = yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
            (staging_directory / DEPOSITED_CONFIG_NAME).write_text(text, encoding="utf-8")
        hashes = {names[name]: digest for name, digest in description["inputs"].items()}
        provenance = {"version": VERSION, "engine": description["engine"], "sha256": hashes}
        _write_text(staging_directory / "provenance.json", json.dumps(provenance, indent=1))
        _write_text(staging_directory / "requirements.txt", _format_requirements())


def _write_text(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8")
