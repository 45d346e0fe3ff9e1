"""The public names' docstrings are complete and correct, and docs/reference.md is current."""

import doctest
import inspect
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import scoregauge as sg

GENERATOR_PATH = Path(__file__).parents[1] / "docs/generate_reference.py"
generator = SimpleNamespace(**runpy.run_path(str(GENERATOR_PATH)))
MEMBERS = generator.list_documented_members()


def test_reference_is_current():
    is_current = generator.REFERENCE_PATH.read_text("utf-8") == generator.format_reference()
    assert is_current, "Run: python docs/generate_reference.py"


@pytest.mark.parametrize("name", sg.PUBLIC_NAMES)
def test_docstring_has_parameters_returns_and_an_example(name):
    member = MEMBERS[name]
    sections = generator.parse_docstring(member)
    assert ">>>" in sections.get("Examples", "")
    if inspect.isclass(member):
        takes_arguments = not issubclass(member, Warning) and member.__init__ is not object.__init__
        assert not takes_arguments or {"Parameters", "Attributes"} & sections.keys()
        return
    assert "Returns" in sections
    entries = generator.parse_entries(sections.get("Parameters", ""))
    documented_names = {part.strip(" *\\") for entry in entries for part in entry[0].split(",")}
    assert documented_names - {""} == set(inspect.signature(member).parameters)


@pytest.mark.parametrize("name", MEMBERS)
def test_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"sg": sg, "np": np, "pd": pd}
    docstring = inspect.getdoc(MEMBERS[name])
    example = doctest.DocTestParser().get_doctest(docstring, namespace, name, None, None)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    assert runner.run(example).failed == 0
