import numpy as np
import pandas as pd
import pytest
from study_helpers import run_study_in_process
from test_latex import compile_latex

import scoregauge as sg
from scoregauge.replications import LAYOUT_PACKAGES
from scoregauge.replications.findings import Finding
from scoregauge.replications.glas.equating import example
from scoregauge.study.config.reading import read_document
from scoregauge.study.paths import ROOT

SKIPPED_DESIGNS = {"common_items_pools", "common_examinees_pools"}


def run_study(name, directory, select_block=lambda block: block["design"] not in SKIPPED_DESIGNS):
    """Run one replication of a packaged study, and return its directory of tables."""
    config = dict(read_document(ROOT / "config" / f"{name}.yaml"))
    config["factors"] = [b | {"replications": 1} for b in config["factors"] if select_block(b)]
    results = run_study_in_process(config, directory, with_outputs=True)
    check = results.compute_monte_carlo_check()
    assert check["agrees"].all()
    assert check.empty == (not any("monte_carlo" in block for block in config["factors"]))
    return directory / "results" / name / "tables"


def find_verdict(findings, claim):
    [verdict] = findings.loc[findings["finding"].str.contains(claim, regex=False), "verdict"]
    return verdict


EXPECTED_VERDICTS = {
    "recursion": {
        "the cells without a random draw": "reproduced",
        "N(0, 2) added": "differs",
        "(as examinees get them)": "differs",
        "U-shaped (MLE and TCC)": "differs",
        "rises with test length": "reproduced on stand-ins",
    },
    "number_correct": {
        "ELA-10: TCC has reliability": "reproduced on stand-ins",
        "ELA-10: TCC is more reliable": "differs",
        "identical SEMs on (−3, 3)": "differs",
        "identical SEMs on (−1, 4)": "differs",
    },
    "local_reliability": {
        "are very similar": "reproduced",
        "clearly raise": "reproduced",
        "is 0.788": "can't be checked",  # one sample has no SD
    },
    "equating": {
        "substantial effect on error 11.14": "differs",
        "substantial effect on error 11.16": "reproduced on stand-ins",
        "Only that design": "differs",
    },
}


@pytest.mark.parametrize("name", LAYOUT_PACKAGES)
def test_packaged_study_gives_verdicts_and_tables_that_fit_a_page(tmp_path, name):
    tables = run_study(name, tmp_path)
    findings = pd.read_csv(tables / "findings.csv")
    expected = EXPECTED_VERDICTS[name]
    assert {claim: find_verdict(findings, claim) for claim in expected} == expected
    assert findings.loc[findings["verdict"] != "can't be checked", "criterion"].notna().all()
    if name == "recursion":
        cells = pd.read_parquet(tables / "table3.parquet")
        cells = cells[~cells["manipulation"].str.startswith("theta")]
        gaps = (cells["replicated"] - cells["published"]).abs()
        assert (len(gaps), (gaps <= 0.002).sum(), gaps.max() <= 0.01) == (42, 38, True)
        assert (tables / "table3.md").read_text().count("\n| ") == 2 + 9
    source = "\\clearpage\n".join(path.read_text() for path in sorted(tables.glob("*.tex")))
    assert compile_latex(source, tmp_path) == []


@pytest.mark.parametrize(
    ("name", "design"),
    [
        ("recursion", "table3"),
        ("number_correct", "table"),
        ("local_reliability", "generating"),
        ("equating", "example"),
    ],
)
def test_claims_without_their_conditions_cannot_be_checked(tmp_path, name, design):
    tables = run_study(
        name,
        tmp_path,
        lambda block: block["design"] == design and "c+0.15" not in block.get("manipulation", ""),
    )
    findings = pd.read_csv(tables / "findings.csv")
    assert (findings["verdict"] == "can't be checked").sum() >= 5
    assert not findings["ours"].str.contains(r"\bnan\b").any()


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ([1.5] * 4 + [9], "reproduced on stand-ins"),
        ([1.5] * 3 + [9] * 2, "depends on stand-ins"),
        ([0, 9], "depends on stand-ins"),
        ([1.5] + [9] * 4, "differs"),
        ([np.nan], "can't be checked"),
    ],
)
def test_verdict_follows_from_the_displayed_limits(values, verdict):
    finding = Finding("A claim.", "ratio", values, at_least=1, at_most=2, uses_stand_ins=True)
    assert (finding.describe_criterion(), finding.verdict) == ("ratio is 1 to 2", verdict)


def test_example_item_sets_have_the_stated_moments_and_exact_failure_rates():
    slopes, difficulties = (v[:3] for v in example._draw_item_sets(np.random.default_rng(0)))
    np.testing.assert_allclose(slopes.mean(axis=1), 1)
    for form in example.FORMS.values():
        np.testing.assert_allclose(difficulties[:, form.items].mean(axis=1), form.mean_difficulty)
        test = sg.Test.from_parameters("2pl", a=slopes[0], b=difficulties[0], D=1)
        table = sg.conversion(test.select(range(15)[form.items]), population=form.population)
        expected = table["probability"][: form.cut_score + 1].sum()
        actual = example._compute_failure_rates(slopes, difficulties, form)[0]
        assert actual == pytest.approx(expected, abs=1e-4)
