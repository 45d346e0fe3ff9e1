"""The tables of groups, item pairs, examinees and flags."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scoregauge.core.types import FloatArray
from scoregauge.diagnostics.curve_fit import compute_curve_fit
from scoregauge.diagnostics.flags import REASONS, flag_curves, flag_pairs
from scoregauge.diagnostics.local_dependence import MIN_PAIR_SIZE, compute_pair_statistics
from scoregauge.diagnostics.posterior import SamplePosterior
from scoregauge.diagnostics.residuals import MeanSquares, compute_lz
from scoregauge.diagnostics.sample import ResponseSample
from scoregauge.diagnostics.significance import find_significant
from scoregauge.model.population import Population

_EVIDENCE_FORMATS = {
    "negative_discrimination": "item-total correlation {item_total_correlation:.2f}",
    "low_discrimination": "item-total correlation {item_total_correlation:z.2f}",
    "displacement": "displacement {displacement:+.2f} (SE {displacement_se:.2f})",
    "misfit": "RMSD {rmsd:.3f}",
}


def build_group_table(
    sample: ResponseSample, populations: Sequence[Population | None]
) -> pd.DataFrame:
    """Return each group's size, and the mean and SD of its population."""
    sizes = np.bincount(sample.group_indices + 1, sample.weights, len(populations) + 1)[1:]
    return pd.DataFrame(
        {
            "group": sample.group_names,
            "examinees": np.rint(sizes).astype(int),
            "mean": [population.mean if population else np.nan for population in populations],
            "sd": [population.sd if population else np.nan for population in populations],
        }
    )


def build_group_fit_table(
    posterior: SamplePosterior, populations: Sequence[Population | None]
) -> pd.DataFrame:
    """Return the fit of each item in each group that has a population and answered the item."""
    sample, tables = posterior.sample, []
    for index, (name, population) in enumerate(zip(sample.group_names, populations, strict=True)):
        if population is None:
            continue
        counts = posterior.compute_expected_counts(sample.weights * (sample.group_indices == index))
        fit = compute_curve_fit(sample.test, posterior.nodes, counts)
        columns = {
            "item": sample.test.names,
            "group": name,
            "examinees": np.rint(fit.examinee_count).astype(int),
            "mean_deviation": fit.mean_deviation,
            "rmsd": fit.rmsd,
            "curve_p": fit.p,
        }
        tables.append(pd.DataFrame(columns)[fit.examinee_count > 0])
    table = pd.concat(tables, ignore_index=True)
    return table.assign(flagged=flag_curves(table["rmsd"], table["curve_p"]))


def build_local_dependence_table(posterior: SamplePosterior, theta: FloatArray) -> pd.DataFrame:
    """Return Q3 at `theta` for each pair of items that enough examinees answered."""
    statistics = compute_pair_statistics(posterior, theta)
    pairs = np.nonzero(np.triu(statistics.examinee_count >= MIN_PAIR_SIZE, k=1))
    examinee_counts, q3, expected_q3, p_values = (matrix[pairs] for matrix in statistics)
    names = np.array(posterior.sample.test.names, dtype=object)
    return pd.DataFrame(
        {
            "item_1": names[pairs[0]],
            "item_2": names[pairs[1]],
            "q3": q3,
            "flagged": flag_pairs(q3 - expected_q3, p_values),
            "expected_q3": expected_q3,
            "p": p_values,
            "examinees": np.rint(examinee_counts).astype(int),
        }
    )


def build_person_fit_table(posterior: SamplePosterior, mean_squares: MeanSquares) -> pd.DataFrame:
    """Return the fit of each examinee of the sample, at the EAP."""
    lz, p_values = compute_lz(posterior.sample, posterior.means)
    columns = {
        "eap": posterior.means,
        "lz": lz,
        "p": p_values,
        "infit": mean_squares.infit,
        "outfit": mean_squares.outfit,
        "flagged": find_significant(p_values),
    }
    return pd.DataFrame(columns, copy=False)


def build_flag_table(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return one row for each flagged item, item in a group, and pair of items."""

    def list_flagged_rows(name: str) -> list[dict]:
        return tables[name][tables[name]["flagged"]].to_dict("records") if name in tables else []

    flags, explained_items = [], set()
    for row in list_flagged_rows("item_fit"):
        if row["reason"] in _EVIDENCE_FORMATS:
            explained_items.add(row["item"])
            has_only_s_x2 = row["reason"] == "misfit" and not row["curve_p"] < row["p"]
            evidence = _EVIDENCE_FORMATS[row["reason"]].format(**row)
            if has_only_s_x2 and row["df"] > 0:
                evidence = "S-X² {s_x2:.1f} on {df:.0f} df".format(**row)
            flags.append((row["item"], row["reason"], evidence))
    for row in list_flagged_rows("group_fit"):
        if row["item"] not in explained_items:
            evidence = "group {group}: RMSD {rmsd:.3f}, mean score {mean_deviation:+.2f}"
            flags.append((row["item"], "group_misfit", evidence.format(**row)))
    for row in list_flagged_rows("local_dependence"):
        evidence = "Q3 {q3:.2f}, against {expected_q3:z.2f} expected".format(**row)
        flags.append((f"{row['item_1']} and {row['item_2']}", "local_dependence", evidence))
    table = pd.DataFrame(flags, columns=["items", "reason", "evidence"], dtype=str)
    return table.assign(meaning=table["reason"].map(REASONS).astype(str))
