"""Directory locks, and temporary directories from which finished files are renamed into place."""

import re
import shutil
import socket
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from scoregauge.core.errors import InputError

LOCK_TIMEOUT_SECONDS = 120.0
_LOCK_NAME = ".scoregauge.lock"
_STAGING_PREFIX = ".writing-"
_STAGING_PATTERN = re.compile(r"\.writing-\w{8}")
# Some cluster file systems do not share locks between hosts, so age stands in for the lock there.
_OTHER_HOST_EXPIRY_SECONDS = 24 * 3600


@contextmanager
def lock_directory(
    directory: Path, name: str = _LOCK_NAME, timeout: float = LOCK_TIMEOUT_SECONDS
) -> Iterator[None]:
    """Hold the lock `name` in `directory`. The system releases it if the process is killed."""
    path = directory / name
    try:
        with filelock.FileLock(path, timeout=timeout):
            try:
                yield
            finally:
                # filelock retries when the file that it locked has been unlinked.
                with suppress(OSError):
                    path.unlink()
    except filelock.Timeout:
        raise InputError(
            f"Another run is using '{directory}'. Wait for it, or choose another `directory`."
        ) from None


@contextmanager
def create_staging_directory(directory: Path) -> Iterator[Path]:
    """Yield an empty temporary directory inside `directory`, which is created if necessary.

    The staging directories of killed runs are removed. Write failures become `InputError`.
    """
    with _translate_write_errors(directory), ExitStack() as stack:
        missing_directories = [
            path for path in (directory, *directory.parents) if not path.exists()
        ]
        stack.callback(_remove_empty_directories, missing_directories)
        directory.mkdir(parents=True, exist_ok=True)
        with lock_directory(directory):
            _remove_abandoned_directories(directory)
            root = Path(tempfile.mkdtemp(prefix=_STAGING_PREFIX, dir=directory))
            stack.callback(shutil.rmtree, root, ignore_errors=True)
            stack.enter_context(filelock.FileLock(root / _get_owner_lock_name()))
        (root / "files").mkdir()
        yield root / "files"


@contextmanager
def _translate_write_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        is_file = isinstance(error, FileExistsError) and directory.is_file()
        reason = "it is a file" if is_file else error.strerror or error
        raise InputError(
            f"Cannot write to '{directory}' ({reason}). Choose another `directory`."
        ) from None


def _get_owner_lock_name() -> str:
    return f"{socket.gethostname()}.lock"


def _remove_empty_directories(directories: list[Path]) -> None:
    for directory in directories:
        with suppress(OSError):
            directory.rmdir()


def _remove_abandoned_directories(directory: Path) -> None:
    for path in directory.glob(f"{_STAGING_PREFIX}*"):
        with suppress(OSError):  # it belongs to another user, or its run has just finished
            if _is_abandoned(path):
                shutil.rmtree(path)


def _is_abandoned(path: Path) -> bool:
    """Return whether `path` is a staging directory whose process has ended."""
    status = path.lstat()
    if not (stat.S_ISDIR(status.st_mode) and _STAGING_PATTERN.fullmatch(path.name)):
        return False
    lock_names = [lock_path.name for lock_path in path.glob("*.lock")]
    if not lock_names:  # version 0.1 had no lock, but made its directories private
        return stat.S_IMODE(status.st_mode) & 0o777 == 0o700
    if _get_owner_lock_name() not in lock_names:
        return time.time() - status.st_mtime > _OTHER_HOST_EXPIRY_SECONDS
    try:
        with filelock.FileLock(path / _get_owner_lock_name(), timeout=0):
            return True
    except filelock.Timeout:
        return False
