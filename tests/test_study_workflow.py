"""The workflow, through Snakemake. Most tests start from a copy of one finished run."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
import yaml
from study_helpers import SMALL, build_config, build_plan, run_study_in_process

from scoregauge.cli import main
from scoregauge.io.writing import read_record
from scoregauge.study import paths
from scoregauge.study.workflow import jobs, launcher

CONFIG = SMALL + "  monte_carlo: 1000\n"
SNAKEFILE = paths.ROOT / "Snakefile"
RELEASED_STUDY = Path(__file__).parent / "stored/format_1/study"
USER_CONFIG = "name: own\nseed: 1\nfactors: {analysis: 'own.py:analyze', replications: 4}\n"


def run_study(directory, *arguments, config="study.yaml"):
    return main(["study", str(directory / config), "--out", str(directory), *arguments])


def run_snakemake(directory, *arguments, snakefile=SNAKEFILE, python=sys.executable, **environment):
    command = [python, "-m", "snakemake", "--snakefile", snakefile, "--cores", "1", *arguments]
    process = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, env=os.environ | environment
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout + process.stderr


def list_scheduled_rules(output):
    return set(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE))


def read_results(directory, name="small"):
    return pd.read_parquet(directory / "results" / name / "tables/results.parquet")


def read_report(directory):
    return (directory / "results/report.html").read_text()


def get_modification_times(directory, pattern="results/*/batches/*/analysed.parquet"):
    return {path: path.stat().st_mtime_ns for path in directory.glob(pattern) if path.is_file()}


def assert_equal_results(actual, expected):
    pd.testing.assert_frame_equal(
        actual, expected, check_exact=True, check_categorical=False, check_dtype=False
    )


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study #1, l'été")
    (directory / "study.yaml").write_text(CONFIG)
    assert run_study(directory) == 0
    return directory


@pytest.fixture
def finished(first_run, tmp_path):
    return Path(shutil.copytree(first_run, tmp_path / "moved #2"))


def test_finished_run_is_complete_and_has_nothing_to_do(finished, capsys):
    assert "Monte Carlo check: 16 of 16" in read_report(finished)
    assert (finished / "results/small/figures/by_test_length.pdf").exists()
    for path in finished.rglob("*.parquet"):
        assert read_record(path).keys() >= {"settings", "seed", "inputs", "engine", "version"}
    before = get_modification_times(finished, "results/**/*")
    capsys.readouterr()
    assert run_study(finished) == 0
    assert capsys.readouterr() == ("Nothing to be done.\n", "")
    assert get_modification_times(finished, "results/**/*") == before


def test_config_edit_reruns_only_new_conditions(finished, capsys):
    before, first = get_modification_times(finished), read_results(finished)
    (finished / "study.yaml").write_text(CONFIG.replace("[5, 8]", "[6, 8]"))
    capsys.readouterr()
    assert run_study(finished, "--", "small") == 0
    output = capsys.readouterr()
    assert output.out == f"Report: {finished}/results/report.html\n"
    assert (output.err.count("\n"), "left" in output.err) == (1, True)
    assert get_modification_times(finished).items() > before.items()
    second = read_results(finished)
    assert set(second["test_length"]) == {6, 8}
    values = [table.query("test_length == 8")["value"].tolist() for table in (first, second)]
    assert values[0] == values[1]
    assert ">6<" in read_report(finished)


@pytest.mark.parametrize(
    ("pattern", "expected_rule"),
    [
        ("tables/by_factor.tex", "tables"),
        ("monte_carlo_check.parquet", "monte_carlo"),
        ("batches/*/simulated.parquet", "simulate"),
    ],
)
def test_deleted_file_is_scheduled(finished, pattern, expected_rule):
    next((finished / "results/small").glob(pattern)).unlink()
    rules = list_scheduled_rules(run_snakemake(finished, "-n", "--configfile", "study.yaml"))
    assert (expected_rule in rules, "analyse" in rules) == (True, False)


def test_deleted_outputs_are_rebuilt_and_user_files_preserved(finished):
    study, expected = finished / "results/small", read_results(finished)
    shutil.rmtree(study / "tables")
    (study / "figures/by_test_length.png").unlink()
    (study / "tables").mkdir()
    user_files = [study / "tables/items.csv", study / "figures/mine.png"]
    for path in user_files:
        path.write_text("mine")
    assert run_study(finished) == 0
    assert_equal_results(read_results(finished), expected)
    assert (study / "figures/by_test_length.png").exists()
    assert "<img" in read_report(finished)
    assert [path.read_text() for path in user_files] == ["mine", "mine"]


@pytest.mark.parametrize(
    "name",
    [
        "report.html",
        "small/study.json",
        "small/tables/results.csv",
    ],
)
def test_user_file_at_an_output_path_is_refused_and_preserved(tmp_path, capsys, name):
    (tmp_path / "study.yaml").write_text(CONFIG)
    path = tmp_path / "results" / name
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    assert run_study(tmp_path) == 2
    assert path.name in capsys.readouterr().err
    assert path.read_text() == "mine"


def test_dropped_checks_batches_and_figures_are_removed(tmp_path):
    run_study_in_process(build_config(monte_carlo=1000), tmp_path, with_outputs=True)
    results = tmp_path / "results/small"
    (results / "monte_carlo_check.parquet").touch()
    run_study_in_process(build_config(test_length=5), tmp_path, with_outputs=True)
    assert not (results / "monte_carlo_check.parquet").exists()
    assert not list(results.rglob("by_test_length.*")) + list(results.rglob("simulated.parquet"))
    assert build_plan(build_config(test_length=5), tmp_path).outdated_files == []
    shutil.rmtree(results / "tables")
    assert build_plan(build_config(test_length=5), tmp_path).outdated_files == [
        results / "tables.json"
    ]


@pytest.mark.parametrize("change", ["none", "rename", "delete config", "delete results"])
def test_report_keeps_another_study_only_while_it_exists(tmp_path, change):
    path = tmp_path / "other.yaml"
    path.write_text(SMALL.replace("name: small", "name: other\ntitle: The other study"))
    run_study_in_process(path, tmp_path, with_outputs=True)
    if change == "rename":
        path.write_text(SMALL)
    elif change == "delete config":
        path.unlink()
    elif change == "delete results":
        shutil.rmtree(tmp_path / "results/other")
    jobs.run_report(tmp_path / "results/report.html", "small")
    assert ("The other study" in (tmp_path / "results/report.html").read_text()) == (
        change == "none"
    )


def test_job_out_of_memory_is_attempted_again(tmp_path, monkeypatch):
    errors = [None, MemoryError()]

    def run_once(output):
        if error := errors.pop():
            raise error

    monkeypatch.setattr("scoregauge.study.workflow.jobs.JOBS", {"tables": run_once})
    assert [jobs.run_job("tables", "out", str(tmp_path / "log"), attempt) for attempt in "12"] == [
        1,
        0,
    ]


def test_report_is_rewritten_without_a_dropped_check(finished):
    (finished / "study.yaml").write_text(SMALL)
    assert run_study(finished) == 0
    assert not list(finished.glob("results/**/monte_carlo_check.*"))
    assert "Monte Carlo check" not in read_report(finished)


def test_rows_of_another_engine_are_replaced_without_snakemakes_metadata(finished):
    shutil.rmtree(finished / ".snakemake")
    [batch] = (finished / "results/small/batches").iterdir()
    plan = json.loads((batch / "plan.json").read_text())
    (batch / "plan.json").write_text(json.dumps(plan | {"engine": "0" * 16}))
    pd.read_parquet(batch / "analysed.parquet").assign(value=-9.0).to_parquet(
        batch / "analysed.parquet"
    )
    batch.rename(batch.with_name("0" * 16))
    (finished / "study.yaml").write_text(CONFIG.replace("[5, 8]", "[5, 6, 8]"))
    assert run_study(finished) == 0
    assert -9 not in set(read_results(finished)["value"])
    assert not batch.with_name("0" * 16).exists()


def test_dry_run_writes_nothing(tmp_path, capfd):
    (tmp_path / "study.yaml").write_text(CONFIG)
    out = tmp_path / "out"
    assert main(["study", str(tmp_path / "study.yaml"), "--out", str(out), "--", "--dry-run"]) == 0
    assert {"analyse", "simulate", "report"} <= list_scheduled_rules(capfd.readouterr().out)
    assert not out.exists()


def test_clone_uses_its_own_config_and_overrides(tmp_path):
    clone = tmp_path / "clone"
    shutil.copytree(paths.ROOT / "workflow", clone / "workflow")
    shutil.copy(SNAKEFILE, clone)
    (clone / "config").mkdir()
    (clone / "config/config.yaml").write_text("study: [mine.yaml]\n")
    (clone / "config/mine.yaml").write_text(SMALL)
    run_snakemake(clone, "--config", "seed=7", "--until", "analyse", snakefile="Snakefile")
    [path] = clone.glob("results/*/batches/*/analysed.parquet")
    assert (path.parents[2].name, read_record(path)["seed"]) == ("small", 7)


@pytest.mark.parametrize(
    ("header", "directives", "arguments", "prefix"),
    [
        ("", 'config: {"study": "study.yaml"}\n    prefix: "part"', [], "part/"),
        ('configfile: "study.yaml"', "config: config", [], ""),
        ("", 'config: config["scoregauge"]', ["--configfile", "parent.yaml"], ""),
    ],
    ids=["prefix", "whole_config", "parent_configfile"],
)
def test_workflow_runs_as_a_module(tmp_path, header, directives, arguments, prefix):
    (tmp_path / "study.yaml").write_text(SMALL)
    (tmp_path / "parent.yaml").write_text("samples: [a]\nscoregauge: {study: study.yaml}\n")
    (tmp_path / "Snakefile").write_text(
        f'{header}\nmodule scoregauge:\n    snakefile: "{SNAKEFILE}"\n    {directives}\n'
        "use rule * from scoregauge as sg_*\n"
        "rule all:\n    input: rules.sg_all.input\n    default_target: True\n"
    )
    if prefix:
        run_snakemake(tmp_path, *arguments, snakefile="Snakefile")
        assert "<img" in read_report(tmp_path / prefix)
        assert not (tmp_path / "results").exists()
    else:
        output = run_snakemake(tmp_path, "-n", *arguments, snakefile="Snakefile")
        assert "sg_analyse" in list_scheduled_rules(output)
        assert set(re.findall(r"results/(\w+)/", output)) == {"small"}


def test_snakemake_report_has_the_results(finished):
    assert run_study(finished, "--", "--report", str(finished / "snakemake.zip")) == 0
    shutil.unpack_archive(finished / "snakemake.zip", finished / "unpacked")
    assert list(finished.glob("unpacked/**/summary.csv"))


def test_set_resources_changes_only_the_named_resource(tmp_path):
    (tmp_path / "study.yaml").write_text(SMALL)
    profile = yaml.safe_load((paths.ROOT / "workflow/profiles/slurm/config.yaml").read_text())
    assert not profile.keys() & {"set-resources", "default-resources", "set-threads"}
    arguments = "--set-resources", "analyse:runtime=240", "--configfile", "study.yaml"
    output = run_snakemake(tmp_path, "-n", *arguments)
    resources = re.search(r"rule analyse:.*?resources: ([^\n]*)", output, re.DOTALL)[1].split(", ")
    assert {"runtime=240", "mem_mb=3000"} <= set(resources)


def test_released_rule_names_are_targets_with_a_space_in_pythons_path(tmp_path):
    (tmp_path / "study.yaml").write_text(SMALL)
    (tmp_path / "my env").symlink_to(sys.prefix)
    python = tmp_path / "my env" / Path(sys.executable).relative_to(sys.prefix)
    arguments = "--until", "manipulate", "--configfile", "study.yaml"
    run_snakemake(tmp_path, *arguments, python=python)
    [path] = tmp_path.glob("results/small/batches/*/manipulated.parquet")
    assert set(pd.read_parquet(path)["role"]) == {"true", "scoring"}
    assert not get_modification_times(tmp_path)
    names = run_snakemake(tmp_path, "--list-rules", "--configfile", "study.yaml").split()
    assert {"small", "prepare", "analyse", "simulate", "monte_carlo", "tables"} <= set(names)


def test_job_that_is_killed_is_retried_with_more_resources(tmp_path):
    (tmp_path / "study.yaml").write_text(USER_CONFIG)
    (tmp_path / "own.py").write_text(
        "import os, pathlib\n"
        "def analyze(replication):\n"
        "    if not (marker := pathlib.Path('killed')).exists():\n"
        "        marker.touch()\n"
        "        os.kill(os.getpid(), 9)\n"
        "    return {'draw': replication.rng.normal()}\n"
    )
    assert run_study(tmp_path, "--", "--until", "analyse") == 0
    log = (tmp_path / launcher.LOG_NAME).read_text()
    assert re.findall(r"mem_mb=(\d+)", log)[-2:] == ["3000", "6000"]


def test_failure_shows_its_cause_and_a_replay_command_that_works(tmp_path, capsys):
    (tmp_path / "study.yaml").write_text(USER_CONFIG)
    (tmp_path / "own.py").write_text("def analyze(replication):\n    return 1 / 0\n")
    assert run_study(tmp_path) == 1
    message = capsys.readouterr().err
    assert "ZeroDivisionError" in message
    assert main(shlex.split(re.search("scoregauge (replay .*)", message)[1])) == 1
    assert "return 1 / 0" in capsys.readouterr().err


def test_job_with_an_error_is_not_computed_again(tmp_path, capsys):
    (tmp_path / "study.yaml").write_text(USER_CONFIG)
    code = "def analyze(r):\n    open('calls', 'a').write('x')\n    return 'text'\n"
    (tmp_path / "own.py").write_text(code)
    assert run_study(tmp_path) == 1
    message = capsys.readouterr().err
    assert ("must return a mapping" in message, "Traceback" in message) == (True, False)
    assert (tmp_path / "calls").read_text() == "x"


def test_killed_run_resumes_and_equals_an_uninterrupted_one(tmp_path):
    (tmp_path / "study.yaml").write_text(SMALL + "batch_size: 2\n")
    command = [sys.executable, "-m", "scoregauge", "study", "study.yaml", "--out", "."]
    process = subprocess.Popen([*command, "--cores", "1"], cwd=tmp_path, start_new_session=True)
    while len(list(tmp_path.glob("results/*/logs/analyse-*.log"))) < 2:
        assert process.poll() is None
        time.sleep(0.002)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    before = get_modification_times(tmp_path)
    assert run_study(tmp_path, "--cores", "2") == 0
    assert len(before.items() & get_modification_times(tmp_path).items()) >= 1
    expected = run_study_in_process(build_config(), tmp_path / "uninterrupted").tidy
    assert_equal_results(read_results(tmp_path), expected)


def test_deposit_reruns_from_its_own_contents(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (tmp_path / "items.csv").write_text("a,b,D\n1,0,1\n1.2,1,1\n0.8,-1,1\n")
    (project / "helper.py").write_text("OFFSET = 5\n")
    (project / "own.py").write_text(
        "from helper import OFFSET\n"
        "def analyze(r):\n    return {'draw': OFFSET + r.rng.normal() * r.test.slopes.sum()}\n"
    )
    config = yaml.safe_load(USER_CONFIG) | {"items": {"form": {"file": "../items.csv"}}}
    expected = run_study_in_process(config, project, with_outputs=True).tidy
    deposit = Path(shutil.move(project / "results", tmp_path / "deposit"))
    shutil.rmtree(project)
    (tmp_path / "items.csv").unlink()

    source = deposit / "own/source"
    assert f"pandas=={pd.__version__}" in (source / "requirements.txt").read_text().split()
    assert len(json.loads((source / "provenance.json").read_text())["sha256"]) == 3
    assert run_study(tmp_path, config=source / "study.yaml") == 0
    assert_equal_results(read_results(tmp_path, "own"), expected)


def test_results_of_version_0_1_open_and_rerun(tmp_path):
    shutil.copytree(RELEASED_STUDY, tmp_path, dirs_exist_ok=True)
    released = read_results(tmp_path, "released")
    jobs.run_report(tmp_path / "results/report.html")
    assert "Released title" in read_report(tmp_path)
    assert "<img" in read_report(tmp_path)
    shutil.copy(RELEASED_STUDY / "results/report.html", tmp_path / "results")
    (tmp_path / "results/.scoregauge.json").unlink()

    assert run_study(tmp_path) == 0
    results = read_results(tmp_path, "released")
    assert set(results) >= set(released)
    merged = released.merge(results, on=["manipulation", "estimator", "index"])
    assert len(merged) == len(released)
    assert merged["value_y"].to_numpy() == pytest.approx(merged["value_x"], abs=1e-6, nan_ok=True)
    assert not list(tmp_path.glob("results/**/prepared.parquet"))


def test_plan_does_not_depend_on_the_processor(tmp_path):
    (tmp_path / "items.csv").write_text("a,b,c,D\n1.3,0.1,0.2,1.7\n0.7,1.1,0.15,1.7\n")
    config = build_config(test_length=None) | {"items": {"form": {"file": "items.csv"}}}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(config))
    features = "X86_V4 AVX512_ICL AVX512_SPR AVX512F AVX512_SKX X86_V3 AVX2 FMA3"
    output = run_snakemake(
        tmp_path, "-n", "--configfile", "study.yaml", NPY_DISABLE_CPU_FEATURES=features
    )
    assert set(re.findall(r"batches/(\w+)/", output)) == set(build_plan(config, tmp_path).batches)


def test_cores_with_slurm_is_refused(tmp_path, capsys):
    assert main(["study", "--out", str(tmp_path), "--slurm", "--cores", "2"]) == 2
    assert "--cores" in capsys.readouterr().err
