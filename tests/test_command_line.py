"""Parsing, help and error reporting that all commands share."""

import subprocess
import sys
from pathlib import Path

import click
import pandas as pd
import pytest

import scoregauge as sg
from scoregauge.cli import main, terminal
from scoregauge.cli.application import dispatch_command
from scoregauge.cli.spelling import respell_keywords
from scoregauge.core.progress import track_progress

CONTEXT = click.Context(dispatch_command)
COMMAND_NAMES = dispatch_command.list_commands(CONTEXT)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_help_imports_no_numerical_library():
    code = (
        "import sys, scoregauge.cli as cli; cli.main(['--help']); "
        "print({'numpy', 'pandas', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")


@pytest.mark.parametrize("name", COMMAND_NAMES)
def test_help_has_an_example_and_describes_every_option(name, capsys):
    assert main([name, "--help"]) == 0
    assert f"Examples:\n  scoregauge {name}" in capsys.readouterr().out
    command = dispatch_command.get_command(CONTEXT, name)
    assert [option.flag for option in command.options if not option.help] == []


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--D 1 --D 1.7", "--D was given 2 times"),
        ("--scale-step 5", "--scale-step has no effect without --scale or --linear-scale"),
        ("--missing 9", "--missing has no effect without --responses"),
        ("--population 0 1 --mixture 1 0 1", "Give --mixture or --population, not both"),
        ("--weights --cut", "--weights requires COLUMN; got the option --cut"),
        ("--estimators epa", "nearest valid one is 'eap'"),
    ],
)
def test_ineffective_or_invalid_option_is_rejected(options, expected_message, capsys):
    assert main(f"accuracy example --out out {options}".split()) == 2
    assert expected_message in capsys.readouterr().err
    assert not Path("out").exists()


def test_unknown_command_suggests_the_nearest(capsys):
    assert main(["acuracy"]) == 2
    assert "nearest valid one is 'accuracy'" in capsys.readouterr().err


def test_option_values_may_start_with_a_minus_sign():
    responses = sg.simulate(sg.example_test(), 3, rng=1)
    responses.iloc[0], responses.iloc[1] = -99, -98
    responses.to_csv("responses.csv", index=False)
    options = "--missing -99,-98 --population -.5 1 --estimators sum_eap --out scores.csv"
    assert main(f"score example responses.csv {options}".split()) == 0
    assert pd.read_csv("scores.csv")["sum_eap"].isna().tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Pass `population=(mean, sd)`.", "Pass --population MEAN SD."),
        ("`score_cuts` must be", "--score-cut must be"),
        ('`where={"form": "A"}`', "--where form=A"),
        ("`cuts=[0, 1.5]`", "--cut 0 --cut 1.5"),
        ("`test` or `unknown_keyword`", "ITEMS or `unknown_keyword`"),
    ],
)
def test_python_keywords_are_respelled_as_flags(message, expected):
    assert respell_keywords(message, dispatch_command.get_command(CONTEXT, "accuracy")) == expected


def test_only_a_slow_outermost_task_shows_progress(monkeypatch, capsys):
    with terminal.show_progress(), track_progress("Fast", 1) as advance_progress:
        advance_progress(1)
    monkeypatch.setattr(terminal, "PROGRESS_DELAY_SECONDS", 0)
    with terminal.show_progress(), track_progress("Outer", 1), track_progress("Inner", 1):
        pass
    output = capsys.readouterr().err
    assert ("Outer" in output, "Inner" in output, "Fast" in output) == (True, False, False)


def test_figures_are_unchanged_by_the_shortened_matplotlib_import():
    argv = ["accuracy", "example", "--estimators", "sum", "--out"]
    subprocess.run([sys.executable, "-m", "scoregauge", *argv, "first"], check=True)
    sg.accuracy(sg.example_test(), estimators="sum").save("second")
    for path in Path("second/figures").iterdir():
        assert path.read_bytes() == Path("first/figures", path.name).read_bytes()
