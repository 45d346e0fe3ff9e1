"""The inputs and settings of the current run, which every writer records and protects."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Provenance:
    """`input_paths` are never replaced by the run's output. `settings` are stored in run.json."""

    input_paths: tuple[Path, ...] = ()
    settings: Mapping[str, object] = field(default_factory=dict)


_current_provenance: ContextVar[Provenance] = ContextVar("provenance")


def get_provenance() -> Provenance:
    """Return the provenance of the current run, which is empty outside `record_provenance`."""
    return _current_provenance.get(Provenance())


@contextmanager
def record_provenance(provenance: Provenance) -> Iterator[None]:
    """Add `provenance` to that of all output written inside the `with` block."""
    outer = get_provenance()
    token = _current_provenance.set(
        Provenance(
            outer.input_paths + provenance.input_paths, {**outer.settings, **provenance.settings}
        )
    )
    try:
        yield
    finally:
        _current_provenance.reset(token)
