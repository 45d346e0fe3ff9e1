"""No run loses a user's file, and no expected failure of the system is a traceback."""

import errno
import io
import json
import os
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import scoregauge as sg
from scoregauge.cli import main
from scoregauge.core import kernel_cache
from scoregauge.core.compilation import compile_kernel
from scoregauge.io.writing import create_staging_directory, open_output_directory

ACCURACY = "accuracy example --estimators sum --out out"
SCORE = "score example responses.csv --estimators sum --out x.csv"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sg.simulate(sg.example_test(), 5, rng=1).to_csv("responses.csv")


def run_command(command_line):
    return main(command_line.split())


def read_files(directory="."):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def list_names(directory):
    return sorted(path.name for path in Path(directory).iterdir())


def write_run(files, directory="out", command="accuracy"):
    with open_output_directory(Path(directory), command) as staging_directory:
        for name, text in files.items():
            (staging_directory / name).parent.mkdir(exist_ok=True)
            (staging_directory / name).write_text(text)


def test_rerun_replaces_only_its_own_files():
    write_run({"a.csv": "1", "figures/a.png": "1", "stale/b.csv": "1"})
    Path("out/figures/mine.png").write_text("mine")
    write_run({"a.csv": "2"})
    assert sorted(map(str, Path("out").rglob("*"))) == [
        *("out/a.csv", "out/figures", "out/figures/mine.png", "out/run.json")
    ]
    assert Path("out/a.csv").read_text() == "2"


@pytest.mark.parametrize("name", ["a.csv", "run.json", "figures"])
def test_foreign_file_is_not_replaced(name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    before = read_files()
    with pytest.raises(sg.InputError, match=f"did not write.*{name}"):
        write_run({"a.csv": "1", "figures/a.png": "1"})
    assert read_files() == before


@pytest.mark.parametrize("next_files", [{"a.csv": "2"}, {"b.csv": "2"}])
def test_edited_output_is_not_replaced(next_files):
    write_run({"a.csv": "1"})
    Path("out/a.csv").write_text("9")
    before = read_files()
    with pytest.raises(sg.InputError, match=r"edited since: a\.csv"):
        write_run(next_files)
    assert read_files() == before


def test_manifest_and_symbolic_links_do_not_reach_outside_the_directory():
    write_run({"figures/a.png": "1"})
    Path("out/figures").rename("elsewhere")
    Path("out/figures").symlink_to("../elsewhere")
    manifest = json.loads(Path("out/run.json").read_text())
    manifest["files"] += ["../responses.csv", str(Path("responses.csv").resolve())]
    Path("out/run.json").write_text(json.dumps(manifest))
    with pytest.raises(sg.InputError, match="figures"):
        write_run({"figures/a.png": "2"})
    write_run({"a.csv": "2"})
    assert Path("responses.csv").exists()
    assert Path("elsewhere/a.png").read_text() == "1"


def test_released_output_directory_is_replaced():
    shutil.copytree(Path(__file__).parent / "stored/format_1/calibration", "out")
    write_run({"items.csv": "new"}, command="calibrate")
    assert list_names("out") == ["items.csv", "run.json"]


def test_released_study_directory_is_replaced_around_foreign_files():
    Path("figures").mkdir()
    Path("figures/contents.json").write_text('{"old": "A caption."}')
    for name in ("old.png", "old.pdf", "mine.png"):
        Path("figures", name).write_text(name)
    write_run({"contents.json": "{}"}, "figures", "study")
    assert list_names("figures") == ["contents.json", "mine.png", "run.json"]


def test_unknown_format_version_is_rejected():
    write_run({"a.csv": "1"})
    path = Path("out/run.json")
    path.write_text(path.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(sg.InputError, match="storage format 2"):
        write_run({"a.csv": "2"})
    with pytest.raises(sg.InputError, match="storage format 2"):
        sg.Accuracy.load("out")


def test_concurrent_runs_leave_one_whole_run():
    runs = [{f"{run}_{index}.csv": run for index in range(20)} for run in "abcd"]
    for _ in range(5):
        with ThreadPoolExecutor(len(runs)) as executor:
            list(executor.map(write_run, runs))
        assert set(list_names("out")) - {"run.json"} in [set(run) for run in runs]


def test_only_abandoned_staging_directories_are_removed():
    code = """
        import os, pathlib
        from scoregauge.io.staging import create_staging_directory
        with create_staging_directory(pathlib.Path("out")) as directory:
            (directory / "a.csv").write_text("1")
            os._exit(1)
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(code)], check=False)
    (abandoned_directory,) = Path("out").glob(".writing-*")
    Path("out/.writing-chapters").mkdir(mode=0o755)
    with create_staging_directory(Path("out")) as live_directory:
        write_run({"a.csv": "2"})
        assert live_directory.exists()
    assert not abandoned_directory.exists()
    assert list_names("out") == [".writing-chapters", "a.csv", "run.json"]


def test_run_interrupted_while_renaming_is_detected_and_rerun(monkeypatch):
    write_run({"a.csv": "1"})
    replace_path = Path.replace

    def interrupt_rename(source, target):
        if source.name == "c.csv":
            raise KeyboardInterrupt
        return replace_path(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupt_rename)
        write_run({"b.csv": "2", "c.csv": "2"})
    with pytest.raises(sg.InputError, match="interrupted"):
        sg.Accuracy.load("out")
    write_run({"d.csv": "3"})
    assert list_names("out") == ["d.csv", "run.json"]


@pytest.mark.parametrize("name", ["x.csv", "x.parquet"])
def test_score_replaces_its_own_files_only(name, capsys):
    assert run_command(SCORE) == run_command(SCORE) == 0
    Path("x.parquet").unlink()
    assert run_command(SCORE) == 0
    Path(name).write_text("mine")
    before = read_files()
    assert run_command(SCORE) == 2
    assert f"{name}. Move them, or choose another --out." in capsys.readouterr().err
    assert read_files() == before


def test_score_replaces_released_scores_but_not_a_users_pair():
    table = pa.table({"id": ["a", "b"], "sum": [1.0, 2.0]})
    pyarrow.csv.write_csv(table, "x.csv")
    table.to_pandas().to_parquet("x.parquet")
    assert run_command(SCORE) == 2
    pyarrow.parquet.write_table(table, "x.parquet", use_dictionary=False, write_statistics=False)
    assert run_command(SCORE) == 0
    assert len(pd.read_csv("x.csv")) == 5


def test_full_disk_leaves_the_previous_run(monkeypatch, capsys):
    assert run_command(ACCURACY) == 0
    before = read_files()

    def raise_disk_full(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    assert run_command(ACCURACY) == 2
    assert "Cannot write to 'out' (No space left on device)" in capsys.readouterr().err
    assert read_files() == before


def test_output_directory_that_is_a_file_is_rejected(capsys):
    Path("out").write_text("mine")
    assert run_command(ACCURACY) == 2
    assert "it is a file" in capsys.readouterr().err


def test_closed_pipe_is_not_an_error_message(monkeypatch, capsys):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with io.TextIOWrapper(io.FileIO(write_descriptor, "w"), line_buffering=True) as pipe:
        monkeypatch.setattr(sys, "stdout", pipe)
        assert run_command(SCORE) == 141
    assert "Error" not in capsys.readouterr().err
    assert Path("x.csv").exists()


def add_one(value):
    return value + 1


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("is_truncated", [True, False])
def test_damaged_kernel_cache_is_rebuilt(cache_directory, suffix, is_truncated):
    assert compile_kernel(add_one)(1) == 2
    (path,) = cache_directory.rglob(f"*.{suffix}")
    contents = path.read_bytes()
    path.write_bytes(contents[:40] + (b"" if is_truncated else bytes(200) + contents[240:]))
    rebuilt, reloaded = compile_kernel(add_one), compile_kernel(add_one)
    assert rebuilt(1) == reloaded(1) == 2
    assert rebuilt.stats.cache_misses
    assert reloaded.stats.cache_hits


def test_kernel_runs_with_a_full_cache_disk(cache_directory, monkeypatch):
    def raise_disk_full(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(kernel_cache.VerifiedCacheFile, "_open_for_write", raise_disk_full)
    assert compile_kernel(add_one)(1) == 2


def test_kernel_runs_without_a_writable_directory(monkeypatch):
    def raise_read_only(*args, **kwargs):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(os, "makedirs", raise_read_only)
    assert compile_kernel(add_one)(1) == 2
