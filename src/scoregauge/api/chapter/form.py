"""The analysis of one form of a chapter, through the public functions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

import numpy as np
import pandas as pd

import scoregauge as sg
from scoregauge.calibration.sample import CaseWeights
from scoregauge.core.errors import InputError, format_unknown_value_message, prefix_errors
from scoregauge.core.types import BoolArray, FloatArray
from scoregauge.designs.base import TestDesign
from scoregauge.model.population import Population, as_population
from scoregauge.model.responses import EncodedResponses, encode_responses
from scoregauge.reporting.chapter.config import ADAPTIVE_KEYS, EXAMPLE_ITEMS, FormSettings
from scoregauge.scales.metric import resolve_metric
from scoregauge.scales.performance_levels import as_levels
from scoregauge.scales.scales import Scale, TableScale, ThetaScale, as_scale

# In SDs of the population. At this spacing, interpolating a CSEM errs by less than 0.1%.
_CONDITIONAL_GRID = np.linspace(-6, 6, 481)


@dataclass(frozen=True)
class Form:
    """A form's inputs, each read on first use, and the public functions applied to them."""

    settings: FormSettings

    @cached_property
    def items(self) -> sg.Test | sg.Calibration:
        return self._read_items("items")

    def _read_items(self, key: str) -> sg.Test | sg.Calibration:
        path = getattr(self.settings, key)
        options = self.settings.select_keywords(
            "D", "model", "sheet", "where", "column", "item_names", "steps_file"
        )
        if path.is_dir():
            for name in options:
                raise InputError(
                    f"`{name}` has no effect on a calibration directory. Set it to null, and "
                    "select the form with `group`."
                )
            return sg.read_calibration(path)
        if "item_names" in options:
            options["items"] = options.pop("item_names")
        return sg.read_items(
            sg.example_test().table() if path == EXAMPLE_ITEMS else path, **options
        )

    @cached_property
    def test(self) -> sg.Test:
        items = self.items
        return items if isinstance(items, sg.Test) else items.form(self.settings.group)

    @cached_property
    def lowest_code(self) -> int | None:
        if self.settings.lowest_code is None and not isinstance(self.items, sg.Test):
            return self.items.lowest_code or None
        return self.settings.lowest_code

    @cached_property
    def min_raw_score(self) -> int:
        return (self.lowest_code or 0) * len(self.test)

    @cached_property
    def scale(self) -> Scale | None:
        settings = self.settings
        step = 1.0 if settings.scale_step is None else settings.scale_step
        if settings.linear_scale:
            return sg.LinearScale(
                *settings.linear_scale, *settings.scale_limits or (-inf, inf), step
            )
        if settings.scale is None:
            return None
        table = sg.read_scale(settings.scale)
        with prefix_errors(settings.scale):
            if "score" not in table:
                lowest, highest = settings.scale_limits or (None, None)
                return sg.PiecewiseLinearScale(
                    table["theta"], table["scale"], lowest, highest, step
                )
            for key in settings.select_keywords("scale_limits", "scale_step"):
                raise InputError(f"`{key}` has no effect on a raw-to-scale table. Set it to null.")
            return as_scale(table, self.test.max_score, self.min_raw_score)

    @cached_property
    def estimator(self) -> str:
        estimator = self.settings.estimator
        if isinstance(self.scale, TableScale):
            if estimator not in (None, "sum"):
                raise InputError(
                    f"`estimator` must be sum under a raw-to-scale table; got '{estimator}'."
                )
            return "sum"
        if estimator is None or "," in estimator:
            raise InputError(
                "`estimator` must name the one score that examinees receive, such as sum, sum_eap, "
                f"eap or wle; got {estimator}."
            )
        return estimator

    @cached_property
    def levels(self) -> sg.PerformanceLevels | None:
        return as_levels(self.settings.levels) if self.settings.levels else None

    @cached_property
    def design(self) -> TestDesign | str | None:
        settings = self.settings
        if settings.routing:
            return sg.Multistage(settings.routing, **settings.select_keywords("route_by"))
        if settings.adaptive:
            min_items, max_items = settings.adaptive
            options = settings.select_keywords(*ADAPTIVE_KEYS)
            return sg.Adaptive(min_items=min_items, max_items=max_items, **options)
        return sg.Booklets(settings.booklets) if settings.booklets else settings.design

    @cached_property
    def responses(self) -> pd.DataFrame | None:
        """The file's other columns and item scores, for the examinees who answered this form."""
        settings = self.settings
        if settings.responses is None:
            return None
        options = settings.select_keywords(
            "missing", "blanks_as_wrong", "long", "key", "response_start"
        )
        table = sg.read_responses(
            settings.responses,
            self.test,
            sheet=settings.responses_sheet,
            lowest_code=self.lowest_code,
            **options,
        )
        for column, values in (settings.responses_where or {}).items():
            table = table[get_labels(table, column, "responses_where").isin(values)]
        table = table[table[list(self.test.names)].notna().any(axis=1)]
        if table.empty:
            raise InputError(f"No row of '{settings.responses}' has a response to this form.")
        return table.reset_index(drop=True)

    @cached_property
    def population(self) -> Population | None:
        """The population that the config specifies."""
        if self.settings.histogram:
            return sg.read_population(self.settings.histogram)
        return as_population(self.settings.population) if self.settings.population else None

    @cached_property
    def weights(self) -> FloatArray | None:
        """The examinees' case weights."""
        if self.responses is None or (column := self.settings.case_weights) is None:
            return None
        cells = get_labels(self.responses, column, "case_weights")
        return CaseWeights.from_values(cells, len(cells)).values

    @cached_property
    def encoded_responses(self) -> EncodedResponses:
        assert self.responses is not None
        codes = encode_responses(self.responses, self.test.names, self.test.categories)
        return EncodedResponses(codes, self.test.names)

    def estimate_population(self, rows: BoolArray | slice = slice(None)) -> Population:
        """Return the normal population of the examinees `rows`."""
        responses = EncodedResponses(self.encoded_responses.codes[rows], self.test.names)
        weights = None if self.weights is None else self.weights[rows]
        return sg.estimate_population(self.test, responses, case_weights=weights)

    def _build_conditional_grid(self) -> FloatArray:
        if self.population is None and self.responses is not None:
            reference = self.estimate_population()
        else:
            reference = resolve_metric(self.test, self.population).reference
        return reference.mean + reference.sd * _CONDITIONAL_GRID

    def _build_score_keywords(self, cuts: Sequence[float]) -> dict[str, Any]:
        """Return the keywords of `accuracy` that define the reported score, with `cuts` on it."""
        is_raw_score = self.estimator == "sum"
        if is_raw_score and isinstance(self.scale, ThetaScale):
            raise InputError(
                "`estimator` must estimate θ for a scale that is a function of θ; got 'sum'. Use "
                "sum_eap or tcc, or give a raw-to-scale table as `scale`."
            )
        cut_keyword = "scale_cuts" if self.scale else "score_cuts" if is_raw_score else "cuts"
        keywords: dict[str, Any] = {
            "estimators": [self.estimator],
            "scale": self.scale,
            cut_keyword: cuts,
        }
        if self.settings.true_items:
            keywords["true_items"] = self._read_items("true_items")
        return keywords | self.settings.select_keywords("prior", "bounds", "tolerance")

    def compute_accuracy(self, subgroups: Mapping[str, Population]) -> sg.Accuracy:
        keywords = self._build_score_keywords(self.levels.cuts if self.levels else ())
        if self.responses is not None:
            keywords |= {"responses": self.encoded_responses, "case_weights": self.weights}
        return sg.accuracy(
            self.items,
            design=self.design,
            population=self.population,
            subgroups=subgroups,
            theta=self._build_conditional_grid(),
            lowest_code=self.lowest_code,
            **self.settings.select_keywords("group", "subscores", "population_shape"),
            **keywords,
        )

    def compute_pass_rates(self, result: sg.Accuracy, cuts: Sequence[float]) -> FloatArray:
        """Return the proportion at or above each of `cuts`, in the analysis `result`."""
        population = result.setting.population
        table = sg.accuracy(
            self.test,
            design=result.setting.design,
            population=population,
            theta=[population.mean],
            **self._build_score_keywords(cuts),
        ).classification_by_cut
        is_reported = table["estimator"] == result.metadata["reported_score"]
        return table.loc[is_reported, "pass_rate"].to_numpy()


def get_labels(responses: pd.DataFrame, column: str, key: str) -> pd.Series:
    """Return a response file's `column`, named by the config's `key`, as text. Blanks are NA."""
    matches = [name for name in responses if str(name).casefold() == column.casefold()]
    if not matches:
        message = format_unknown_value_message("column", column, map(str, responses))
        raise InputError(f"`{key}`: {message}")
    values = responses[column if column in matches else matches[0]].convert_dtypes()
    return values.astype("string").str.strip().replace("", pd.NA)
