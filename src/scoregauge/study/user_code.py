"""The user's own analyses and estimators, named as FILE.py:NAME."""

import ast
import hashlib
import importlib.util
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from scoregauge.core.errors import InputError, format_unknown_value_message
from scoregauge.study.hashing import hash_file


def is_user_reference(name: str) -> bool:
    return ".py:" in name


def get_file_name(reference: str) -> str:
    return reference.rpartition(":")[0]


def list_code_files(path: Path) -> list[Path]:
    """Return `path`, and the modules in its directory that it imports, directly or not."""
    files = [path]
    for file in files:
        for name in _list_imported_modules(file, path.parent):
            parts = name.split(".")
            stems = [path.parent.joinpath(*parts[: n + 1]) for n in range(len(parts))]
            for candidate in (c for s in stems for c in (s.with_suffix(".py"), s / "__init__.py")):
                if candidate.is_file() and candidate not in files:
                    files.append(candidate)
    return files


def _list_imported_modules(path: Path, root: Path) -> list[str]:
    try:
        tree = ast.parse(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"'{path}' cannot be read ({error.strerror}).") from None
    except (SyntaxError, ValueError) as error:
        raise InputError(f"'{path}' is not valid Python: {error}") from None
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = path.relative_to(root).parts[: -node.level] if node.level else ()
            prefix = [*package, *filter(None, [node.module])]
            names += [".".join([*prefix, alias.name]) for alias in node.names]
    return names


def hash_user_code(path: Path) -> list[str]:
    return [hash_file(file) for file in list_code_files(path)]


@cache
def _import_file(path: Path, source: bytes) -> ModuleType:
    """Execute `source`. Python's bytecode cache would miss an edit within the same second."""
    name = f"scoregauge_user_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    specification = importlib.util.spec_from_file_location(name, path)
    assert specification is not None
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    sys.dont_write_bytecode = True
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    exec(compile(source, path, "exec"), vars(module))
    return module


def load_user_object(reference: str, directory: Path) -> Any:
    """Return the object that FILE.py:NAME names. FILE is relative to `directory`."""
    file_name, _, name = reference.rpartition(":")
    path = (directory / file_name).resolve()
    list_code_files(path)  # reports a missing file or a syntax error
    try:
        module = _import_file(path, path.read_bytes())
    except Exception as error:
        raise InputError(f"importing '{file_name}' raised {error!r}.") from error
    if not hasattr(module, name):
        public_names = [name for name in vars(module) if not name.startswith("_")]
        raise InputError(
            f"'{file_name}': {format_unknown_value_message('name', name, public_names)}"
        )
    return getattr(module, name)
