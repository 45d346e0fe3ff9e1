import os
import re
import shutil
import subprocess

import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import build_item_table, make_test
from test_calibration import simulate_linked_responses

import scoregauge as sg
from scoregauge.cli import main
from scoregauge.reporting.latex import format_latex_table
from scoregauge.reporting.text_tables import to_markdown

MARKUP_TEXTS = ["=1+1", "<script>alert(1)</script>", r"$\frac{$ & 5%", "@SUM(A1)", "-x|y"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_command(line):
    return main(line.split())


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_accuracy_writes_what_python_returns_and_leaves_no_stale_table(tmp_path, capsys):
    assert run_command("accuracy example --cut 0.5 --estimators sum,eap --out out") == 0
    assert "24 items (18 3pl, 3 2pl, 3 gpcm), 30 points, D = 1.702" in capsys.readouterr().out
    expected = sg.accuracy(sg.example_test(), cuts=[0.5], estimators="sum,eap")
    pd.testing.assert_frame_equal(
        pd.read_parquet("out/classification.parquet"), expected.classification
    )
    assert_allclose(pd.read_csv("out/conditional.csv")["csem"], expected.conditional["csem"])
    (tmp_path / "out/mine.txt").write_text("kept")
    before = read_files(tmp_path)
    assert run_command("accuracy example --estimators sum,epa --out out") == 2
    assert "nearest valid one is 'eap'" in capsys.readouterr().err
    assert read_files(tmp_path) == before
    assert run_command("accuracy example --estimators sum --out out") == 0
    assert not list(tmp_path.glob("out/classification*"))
    assert (tmp_path / "out/mine.txt").exists()


def test_a_run_never_replaces_its_input_or_a_foreign_file(tmp_path):
    sg.example_test().table().to_csv("reliability.csv", index=False)
    sg.simulate(sg.example_test(), 5, rng=1).to_csv("r.csv")
    before = read_files(tmp_path)
    assert run_command("accuracy reliability.csv --estimators sum --out .") == 2
    assert run_command("accuracy example --estimators sum --out .") == 2
    assert run_command("score example r.csv --out r.parquet") == 2
    assert read_files(tmp_path) == before


def test_score_keeps_rows_and_ids(tmp_path):
    build_item_table(["2pl"] * 2).to_csv("items.csv", index=False)
    (tmp_path / "r.csv").write_text("id,i1,i0\n007,1,0\n008,,\n=cmd,1,1\n")
    assert run_command("score items.csv r.csv --estimators eap --out s.csv") == 0
    scores = pd.read_parquet("s.parquet")
    assert scores["id"].tolist() == ["007", "008", "=cmd"]
    assert_allclose(
        scores["eap"],
        sg.score(make_test(["2pl"] * 2), [[0, 1], [None, None], [1, 1]])["eap"],
        atol=1e-6,
    )
    assert pd.read_csv("s.csv", dtype=str)["id"].tolist() == ["007", "008", "'=cmd"]


def test_from_responses_to_equating_and_intervals(capsys):
    simulate_linked_responses(make_test(["2pl"] * 8 + ["gpcm"]), 800, 1).to_csv(
        "r.csv", index=False
    )
    assert run_command("calibrate r.csv --model 2pl,gpcm --out cal") == 2
    assert "--group" in capsys.readouterr().err
    assert (
        run_command("calibrate r.csv --model 2pl,gpcm --group group --max-iterations 2 --out cal")
        == 3
    )
    assert (
        run_command("accuracy cal --out report")
        == run_command("accuracy cal/items.csv --out report")
        == 2
    )
    assert run_command("calibrate r.csv --model 2pl,gpcm --group group --out cal") == 0
    assert run_command("equate cal --from B --to A --cut 0 --out link") == 0
    assert pd.read_csv("link/errors.csv")["difference"][1] == pytest.approx(0.5, abs=0.2)
    assert run_command("accuracy cal --group B --cut 0 --out report") == 0
    assert (pd.read_csv("report/reliability.csv")["parallel_forms_se"] > 0).all()
    assert run_command("accuracy cal --out cal") == 2


def test_users_text_stays_text(tmp_path):
    build_item_table(["2pl"] * 5).assign(item=MARKUP_TEXTS, strand=MARKUP_TEXTS[1]).to_csv(
        "items.csv", index=False
    )
    assert run_command("accuracy items.csv --subscores strand --out out") == 0
    assert "<script>" not in (tmp_path / "out/report.html").read_text()
    cells = [
        row[0]
        for row in openpyxl.load_workbook("out/tables.xlsx")["items_as_read"].iter_rows(min_row=2)
    ]
    assert [(cell.value, cell.data_type) for cell in cells] == [
        (name, "s") for name in MARKUP_TEXTS
    ]
    assert pd.read_csv("out/items_as_read.csv")["item"][0] == "'=1+1"
    assert list(sg.read_items("out/items_as_read.csv").names) == MARKUP_TEXTS
    table = pd.DataFrame({"name": MARKUP_TEXTS})
    assert r"\$\textbackslash{}frac\{\$ \& 5\%" in format_latex_table(table, "")
    assert r"\<script\>" in to_markdown(table, "")


def test_results_show_and_plot_in_a_notebook():
    test = make_test(["2pl"] * 8)
    fit = sg.calibrate(simulate_linked_responses(test, 500, 1), model="2pl", groups="group")
    for result in (
        sg.accuracy(test),
        fit,
        sg.equate(fit, source="A", target="B"),
        sg.local_reliability(test),
    ):
        assert "<table" in result._repr_html_()
        assert result.plot()._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "models", [["2pl"] * 5, ["3pl"] * 60 + ["gpcm"] * 4, ["3pl"] * 1000], ids=len
)
def test_the_report_opens_in_a_browser(tmp_path, models):
    browser = shutil.which("chromium") or pytest.skip("chromium is not installed")
    build_item_table(models).to_csv("items.csv", index=False)
    assert run_command("accuracy items.csv --cut 0.5 --tolerance 0.02 --out out") == 0
    probe = """<script>onload = () => { document.title = JSON.stringify([
        [...document.images].filter(image => image.naturalWidth > 0).length,
        document.documentElement.scrollWidth <= innerWidth]) }</script>"""
    page = (tmp_path / "out/report.html").read_text()
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    (tmp_path / "alone.html").write_text(page + probe)
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync"
    )
    sandbox = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [
        browser,
        *flags.split(),
        *sandbox,
        f"--user-data-dir={tmp_path}/profile",
        "--dump-dom",
        (tmp_path / "alone.html").as_uri(),
    ]
    rendered_page = subprocess.run(
        command, capture_output=True, text=True, timeout=120, check=True
    ).stdout
    assert "<title>[5,true]</title>" in rendered_page
    assert f"{len(models)} items" in rendered_page
