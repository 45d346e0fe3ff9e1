"""Input files of the timed commands. Each function writes them, and returns the arguments."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import yaml
from features import calibrate_two_groups
from inputs import (
    build_item_table,
    build_language_model_bank,
    build_panel,
    build_test,
    build_testlet_table,
)

import scoregauge as sg

_MAX_SIMULATED_ROW_COUNT = 500_000
_OUTPUT = ["--out", "out"]
_SCORE_OUTPUT = ["--out", "out/scores.csv"]


def write_items(directory, item_count):
    build_item_table("3pl", item_count).to_csv(directory / "items.csv", index=False)
    return "items.csv"


def write_responses(directory, examinee_count):
    """Write responses to 50 3PL items. Beyond 500,000 examinees, the rows repeat."""
    row_count = min(examinee_count, _MAX_SIMULATED_ROW_COUNT)
    responses = sg.simulate(build_test("3pl", 50), row_count, rng=1)
    table = pa.Table.from_pandas(responses, preserve_index=False)
    with pyarrow.csv.CSVWriter(directory / "responses.csv", table.schema) as writer:
        for _ in range(examinee_count // row_count):
            writer.write_table(table)
    return "responses.csv"


def prepare_help(directory):
    return ["--help"]


def prepare_accuracy(directory):
    return ["accuracy", write_items(directory, 50), "--cut", "0.5", *_OUTPUT]


def prepare_adaptive(directory):
    return [
        "accuracy",
        write_items(directory, 200),
        "--adaptive",
        "10",
        "25",
        "--stop-se",
        "0.3",
        *_OUTPUT,
    ]


def prepare_multistage(directory):
    table, routing = build_panel((1, 3, 3), 12)
    table.to_csv(directory / "items.csv", index=False)
    routing.to_csv(directory / "routing.csv", index=False)
    return ["accuracy", "items.csv", "--routing", "routing.csv", "--route-by", "eap", *_OUTPUT]


def prepare_testlets(directory):
    build_testlet_table(8, 6).to_csv(directory / "items.csv", index=False)
    return ["accuracy", "items.csv", "--cut", "0.5", *_OUTPUT]


def prepare_large_bank(directory, item_count, max_slope):
    build_language_model_bank(item_count, max_slope).to_csv(directory / "items.csv", index=False)
    return ["accuracy", "items.csv", "--population", "0", "1", *_OUTPUT]


def prepare_long_test(directory, model, item_count, category_count=2, slope=1.5):
    table = build_item_table(model, item_count, category_count=category_count, slope=slope)
    table.to_csv(directory / "items.csv", index=False)
    return ["accuracy", "items.csv", "--population", "0", "1", *_OUTPUT]


def prepare_score(directory, examinee_count, estimators):
    paths = write_items(directory, 50), write_responses(directory, examinee_count)
    return ["score", *paths, "--estimators", estimators, *_SCORE_OUTPUT]


def prepare_long_score(directory, examinee_count):
    responses = sg.simulate(build_test("3pl", 50), examinee_count, rng=1)
    columns = {
        "id": np.repeat(np.arange(examinee_count), responses.shape[1]),
        "item": np.tile(responses.columns.to_numpy(), examinee_count),
        "response": responses.to_numpy().ravel(),
    }
    pyarrow.csv.write_csv(pa.table(columns), directory / "long.csv")
    return ["score", write_items(directory, 50), "long.csv", "--estimators", "eap", *_SCORE_OUTPUT]


def prepare_calibrate(directory, examinee_count):
    return ["calibrate", write_responses(directory, examinee_count), "--model", "3pl", *_OUTPUT]


def prepare_diagnose(directory, examinee_count):
    paths = write_items(directory, 50), write_responses(directory, examinee_count)
    return ["diagnose", *paths, *_OUTPUT]


def prepare_equate(directory):
    calibrate_two_groups().save(directory / "calibration")
    return ["equate", "calibration", "--from", "B", "--to", "A", *_OUTPUT]


def prepare_link(directory):
    for seed, name in enumerate(["source", "target"]):
        responses = sg.simulate(build_test("2pl", 36), 3000, population=(0.4 * seed, 1), rng=seed)
        sg.calibrate(responses, model="2pl").save(directory / name)
    return ["link", "source", "target", *_OUTPUT]


def prepare_report(directory):
    from scoregauge.cli import main

    main(["init", str(directory / "chapter"), "--like", "report"])
    return ["report", "chapter/report.yaml", *_OUTPUT]


def prepare_study(directory, condition_count):
    factors = {
        "manipulation": [f"b+{index / 100}" for index in range(100)],
        "test_length": list(range(10, 20)),
        "estimators": ["sum", "sum_eap"],
        "cuts": [index / 10 for index in range(condition_count // 1000)],
    }
    items = {"pool": {"file": write_items(directory, 50)}}
    config = {"name": "large", "seed": 1, "items": items, "factors": factors}
    (directory / "study.yaml").write_text(yaml.safe_dump(config))
    return ["study", "study.yaml", *_OUTPUT]


def prepare_user_study(directory, replication_count):
    code = "def analyze(r):\n    return {'mean': r.rng.normal(size=10).mean()}\n"
    (directory / "own.py").write_text(code)
    factors = {"analysis": "own.py:analyze", "replications": replication_count}
    config = {"name": "own", "seed": 1, "factors": factors}
    (directory / "study.yaml").write_text(yaml.safe_dump(config))
    return ["study", "study.yaml", *_OUTPUT]


def prepare_packaged_studies(directory):
    return ["study", *_OUTPUT]
