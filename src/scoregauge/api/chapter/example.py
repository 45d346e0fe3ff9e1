"""The example that `scoregauge init --like report` writes."""

from pathlib import Path

import numpy as np
import pandas as pd

import scoregauge as sg
from scoregauge.core.errors import InputError, format_list
from scoregauge.io.writing import create_staging_directory

CONFIG_NAME = "report.yaml"
_ITEMS_NAME, _RESPONSES_NAME = "report_items.csv", "report_responses.csv"
_EXAMINEE_COUNT = 2000
_ABILITY_CORRELATION = 0.7
# The prefix of the item names, the subject, the form, and the shift of the difficulties.
_FORMS = (
    ("MA", "mathematics", "A", 0.0),
    ("MB", "mathematics", "B", 0.2),
    ("R", "reading", "A", -0.1),
)


def write_report_example(directory: Path) -> Path:
    """Write a config with made-up items and simulated responses, and return the config's path."""
    names = (_ITEMS_NAME, _RESPONSES_NAME, CONFIG_NAME)
    if existing_paths := [directory / name for name in names if (directory / name).exists()]:
        raise InputError(f"Would replace {format_list(existing_paths)}. Choose another directory.")
    items = _build_items()
    with create_staging_directory(directory) as staging_directory:
        items.to_csv(staging_directory / _ITEMS_NAME, index=False)
        _simulate_responses(items).to_csv(staging_directory / _RESPONSES_NAME, index=False)
        (staging_directory / CONFIG_NAME).write_bytes(
            Path(__file__).with_suffix(".yaml").read_bytes()
        )
        for name in names:
            (staging_directory / name).replace(directory / name)
    return directory / CONFIG_NAME


def _build_items() -> pd.DataFrame:
    tables = []
    for prefix, subject, form, shift in _FORMS:
        table = sg.example_test().rescale(1, shift).table().drop(columns="weight").round(4)
        table["item"] = [f"{prefix}{number + 1:02}" for number in range(len(table))]
        if subject == "reading":
            table["strand"] = None
        tables.append(table.assign(subject=subject, form=form))
    return pd.concat(tables, ignore_index=True)


def _simulate_responses(items: pd.DataFrame) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    examinees = pd.DataFrame(
        {
            "student": [f"S{number + 1:04}" for number in range(_EXAMINEE_COUNT)],
            "form": rng.choice(["A", "B"], _EXAMINEE_COUNT),
            "gender": rng.choice(["female", "male", "other"], _EXAMINEE_COUNT, p=[0.49, 0.5, 0.01]),
            "english_learner": rng.choice(["no", "yes"], _EXAMINEE_COUNT, p=[0.85, 0.15]),
        }
    )
    covariance = [[1, _ABILITY_CORRELATION], [_ABILITY_CORRELATION, 1]]
    abilities = rng.multivariate_normal([0, 0], covariance, _EXAMINEE_COUNT, method="cholesky")
    abilities[examinees["english_learner"] == "yes"] -= 0.5
    tables = [examinees]
    for _, subject, form, _ in _FORMS:
        test = sg.read_items(items, where={"subject": subject, "form": form})
        theta = abilities[:, int(subject == "reading")]
        scores = sg.simulate(test, theta=theta, rng=rng).reset_index(drop=True).astype("Int8")
        tables.append(scores if subject == "reading" else scores[examinees["form"] == form])
    return pd.concat(tables, axis=1)
