"""Avoiding import work that a command never uses."""

import importlib.util
import sys
from typing import Any


def shorten_matplotlib_import() -> None:
    """Halve the time that importing matplotlib will take. It has no effect once that is imported.

    matplotlib generates the docstrings of every artist's setters, and its PDF backend imports a
    font subsetter that only TrueType output needs.
    """
    if "matplotlib.artist" in sys.modules:
        return
    artist: Any = importlib.import_module("matplotlib.artist")
    artist.Artist._update_set_signature_and_docstring = classmethod(lambda cls: None)
    artist.kwdoc = lambda artist_class: ""
    _import_lazily("fontTools", "subset")


def _import_lazily(package: str, name: str) -> None:
    """Register the submodule `name`, which is executed on first attribute access."""
    full_name = f"{package}.{name}"
    spec = None if full_name in sys.modules else importlib.util.find_spec(full_name)
    if spec is None or spec.loader is None:
        return
    spec.loader = importlib.util.LazyLoader(spec.loader)
    module = sys.modules[full_name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    setattr(sys.modules[package], name, module)
