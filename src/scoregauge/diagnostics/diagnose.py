"""All fit statistics of one sample, as tables."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from scoregauge.core.errors import InputError, format_list, format_unknown_value_message
from scoregauge.core.parallel import limit_blas_threads
from scoregauge.core.progress import track_progress
from scoregauge.core.tables import ResultTables
from scoregauge.core.types import BoolArray, FloatArray, IntArray
from scoregauge.diagnostics.classical import (
    ClassicalStatistics,
    OptionChoices,
    compute_classical_statistics,
)
from scoregauge.diagnostics.curve_fit import build_curve_table, compute_curve_fit
from scoregauge.diagnostics.displacement import estimate_displacements
from scoregauge.diagnostics.flags import LOW_CORRELATION, find_item_reasons, flag_curves
from scoregauge.diagnostics.populations import (
    MIN_GROUP_SIZE,
    SamplePopulations,
    select_populations,
)
from scoregauge.diagnostics.posterior import SamplePosterior
from scoregauge.diagnostics.residuals import MeanSquares, compute_mean_squares
from scoregauge.diagnostics.sample import ResponseSample
from scoregauge.diagnostics.summed_score_fit import MIN_ITEM_SET_SIZE, compute_s_x2
from scoregauge.diagnostics.tables import (
    build_flag_table,
    build_group_fit_table,
    build_group_table,
    build_local_dependence_table,
    build_person_fit_table,
)
from scoregauge.model.population import PopulationLike
from scoregauge.model.responses import MISSING_CODE
from scoregauge.scales.metric import resolve_metric

STATISTICS = ("classical", "s_x2", "curves", "displacement", "q3", "infit", "person_fit")
_ITEM_COLUMNS = (
    "s_x2",
    "df",
    "p",
    "infit",
    "outfit",
    "item_total_correlation",
    "displacement",
    "displacement_se",
    "rmsd",
    "curve_p",
    "mean",
    "examinees",
    "s_x2_examinees",
)


@dataclass(frozen=True)
class DiagnosticOptions:
    """`parameter_counts` holds each item's number of parameters estimated from the sample."""

    parameter_counts: IntArray
    population: PopulationLike | None = None
    statistics: Iterable[str] | str | None = None
    min_expected_count: float = 1.0
    choices: OptionChoices | None = None


@limit_blas_threads()
def diagnose_sample(sample: ResponseSample, options: DiagnosticOptions) -> ResultTables:
    """Return the tables and notes of the requested statistics."""
    statistics = _parse_statistics(options.statistics)
    if not 0 <= options.min_expected_count < np.inf:
        raise InputError(
            f"`min_expected_count` must be finite and at least 0; got {options.min_expected_count}."
        )
    builder = _TableBuilder(sample, options)
    steps = {
        "classical": builder.add_classical_statistics,
        "s_x2": builder.add_s_x2,
        "curves": builder.add_curve_fit,
        "displacement": builder.add_displacements,
        "q3": builder.add_local_dependence,
        "infit": builder.add_mean_squares,
        "person_fit": builder.add_person_fit,
    }
    with track_progress("Checking the fit", len(statistics), "statistics") as advance_progress:
        for name in statistics:
            steps[name]()
            advance_progress(1)
    tables = {"item_fit": builder.build_item_fit_table(), **builder.tables}
    tables["flags"] = build_flag_table(tables)
    return ResultTables(tables, builder.notes)


def _parse_statistics(statistics: Iterable[str] | str | None) -> list[str]:
    if statistics is None:
        return list(STATISTICS)
    names = statistics.split(",") if isinstance(statistics, str) else list(statistics)
    names = [str(name).strip() for name in names]
    for name in names or [""]:
        if name not in STATISTICS:
            message = format_unknown_value_message("statistic", name, STATISTICS)
            raise InputError(f"`statistics`: {message}")
    return [name for name in STATISTICS if name in names]


class _TableBuilder:
    """Collects the statistics, and computes what they share on first use."""

    def __init__(self, sample: ResponseSample, options: DiagnosticOptions) -> None:
        self.sample, self.options, self.test = sample, options, sample.test
        self.tables: dict[str, pd.DataFrame] = {}
        self.notes: list[str] = []
        self.item_columns = dict.fromkeys(_ITEM_COLUMNS, np.full(len(self.test), np.nan))
        self.unreduced_df: FloatArray = np.full(len(self.test), np.nan)
        self.has_group_misfit: BoolArray = np.zeros(len(self.test), dtype=bool)
        self.is_sum_distorted = sample.has_missing
        self.default_population = resolve_metric(self.test, options.population).population
        self.populations = self._select_populations(sample)
        self._describe_populations()

    def _select_populations(self, sample: ResponseSample) -> SamplePopulations:
        is_fixed = self.options.population is not None
        return select_populations(sample, self.default_population, is_fixed=is_fixed)

    def _describe_populations(self) -> None:
        overall, by_group = self.populations.overall, self.populations.by_group
        is_estimated = overall is not self.default_population
        source = ", estimated from the responses" if is_estimated else ""
        self.notes.append(f"Fit is judged under a {overall.describe()} population{source}.")
        if not by_group:
            return
        self.tables["groups"] = build_group_table(self.sample, by_group)
        named_populations = zip(self.sample.group_names, by_group, strict=True)
        if omitted_names := [name for name, population in named_populations if not population]:
            self.notes.append(
                f"Fit is not estimated for group {format_list(omitted_names)}: a group needs "
                f"{MIN_GROUP_SIZE} examinees whose responses determine its population."
            )

    @cached_property
    def posterior(self) -> SamplePosterior:
        return SamplePosterior(self.sample, self.populations.priors)

    @cached_property
    def classical_statistics(self) -> ClassicalStatistics:
        return compute_classical_statistics(self.sample, self.options.choices)

    @cached_property
    def purified_posterior(self) -> SamplePosterior:
        """The posterior without miskeyed and flat items, which would make the others misfit."""
        posterior = self.posterior
        fit = compute_curve_fit(self.test, posterior.nodes, posterior.expected_counts)
        is_ignored = flag_curves(fit.rmsd, fit.p)
        if is_ignored.any():
            is_ignored &= self.classical_statistics.item_total_correlation < LOW_CORRELATION
        if not 0 < is_ignored.mean() < 0.5:
            return posterior
        self.is_sum_distorted = True
        codes = np.where(is_ignored, np.int8(MISSING_CODE), self.sample.codes)
        populations = self._select_populations(replace(self.sample, codes=codes))
        if populations.by_group:
            self.tables["groups"] = build_group_table(self.sample, populations.by_group)
        self.notes.append(
            f"Item {format_list(np.array(self.test.names)[is_ignored])} distorts the abilities. "
            "Item curves, displacements and expected Q3 use abilities estimated from the other "
            f"items, whose population is {populations.overall.describe()}."
        )
        return SamplePosterior(self.sample, populations.priors, is_ignored)

    @cached_property
    def mean_squares(self) -> tuple[MeanSquares, MeanSquares]:
        return compute_mean_squares(self.sample, self.posterior.means)

    def add_classical_statistics(self) -> None:
        statistics = self.classical_statistics
        self.tables["options"] = statistics.options
        self.item_columns |= {
            "examinees": statistics.examinee_count,
            "mean": statistics.mean,
            "item_total_correlation": statistics.item_total_correlation,
        }

    def add_s_x2(self) -> None:
        fit = compute_s_x2(self.sample, self.populations.overall, self.options.min_expected_count)
        df = fit.df - self.options.parameter_counts
        is_defined = df > 0
        statistics = np.where(is_defined, fit.statistic, np.nan)
        self.unreduced_df = np.where(is_defined, fit.df, np.nan)
        self.item_columns |= {
            "s_x2": statistics,
            "df": np.where(is_defined, df, np.nan),
            "p": chdtrc(np.maximum(df, 1), statistics),
            "s_x2_examinees": fit.examinee_count,
        }
        if self.sample.has_missing:
            self.notes.append(
                "Some responses are missing. S-X² adds up the sets of examinees who answered the "
                f"same items, and omits sets of fewer than {MIN_ITEM_SET_SIZE}. The other "
                "statistics use every response."
            )
        if not is_defined.all():
            undefined_names = np.array(self.test.names)[~is_defined]
            self.notes.append(
                f"S-X² has no degrees of freedom for item {format_list(undefined_names)}."
            )

    def add_curve_fit(self) -> None:
        posterior = self.purified_posterior
        nodes, counts = posterior.nodes, posterior.expected_counts
        fit = compute_curve_fit(self.test, nodes, counts)
        self.item_columns |= {"rmsd": fit.rmsd, "curve_p": fit.p}
        self.tables["curves"] = build_curve_table(self.test, nodes, counts, posterior.population)
        if any(self.populations.by_group):
            table = build_group_fit_table(posterior, self.populations.by_group)
            self.tables["group_fit"] = table
            self.has_group_misfit = pd.Index(self.test.names).isin(table["item"][table["flagged"]])

    def add_displacements(self) -> None:
        displacements, standard_errors = estimate_displacements(self.purified_posterior)
        self.item_columns |= {"displacement": displacements, "displacement_se": standard_errors}

    def add_local_dependence(self) -> None:
        table = build_local_dependence_table(self.purified_posterior, self.posterior.means)
        self.tables["local_dependence"] = table

    def add_mean_squares(self) -> None:
        self.item_columns |= self.mean_squares[0]._asdict()

    def add_person_fit(self) -> None:
        self.tables["person_fit"] = build_person_fit_table(self.posterior, self.mean_squares[1])

    def build_item_fit_table(self) -> pd.DataFrame:
        table = pd.DataFrame({"item": self.test.names, **self.item_columns})
        reasons = find_item_reasons(
            table,
            self.test,
            self.populations.overall,
            unreduced_df=self.unreduced_df,
            is_sum_distorted=self.is_sum_distorted,
            has_group_misfit=self.has_group_misfit,
        )
        flag_index = table.columns.get_loc("displacement") + 1
        table.insert(flag_index, "flagged", reasons != "")
        table.insert(flag_index + 1, "reason", reasons)
        return table
