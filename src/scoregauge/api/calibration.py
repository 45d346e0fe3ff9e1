"""`calibrate`, `estimate_population`, and the result of a calibration."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scoregauge.api.inputs import ItemsLike, load_items
from scoregauge.api.result import Plot, Result, convert_result, render_html
from scoregauge.calibration import calibrate as estimation
from scoregauge.calibration import result as engine_result
from scoregauge.calibration.populations import estimate_population_from_codes
from scoregauge.calibration.priors import PriorsLike
from scoregauge.calibration.specification import Models, Testlets
from scoregauge.core.errors import InputError, format_unknown_value_message
from scoregauge.core.parallel import limit_blas_threads
from scoregauge.model.population import Population
from scoregauge.model.raw_codes import encode_coded_responses, subtract_lowest_code
from scoregauge.model.responses import (
    EncodedResponses,
    Responses,
    encode_responses,
)
from scoregauge.model.test import Test

if TYPE_CHECKING:
    from scoregauge.api.diagnostics import Diagnosis


class Calibration(Result, engine_result.Calibration):
    """The result of `calibrate`. Other functions accept it in place of a test.

    Attributes
    ----------
    items, groups : DataFrame
        The estimates, with standard errors.
    fit : DataFrame
        The log-likelihood, which never includes a prior, and the optimizer's status.
    covariance : DataFrame
        The covariance of the free parameters. It is computed on first use.
    forms : DataFrame
        The number of responses by group and item.
    test : Test
        All items, with the reference group's population. `form(group)` has one group's items and
        population.
    reversed_items : tuple of str
        The items that correlate negatively with the others.
    notes : list of str
        What a user of the estimates must know.
    diagnosis : Diagnosis or None
        `diagnose` on the calibration's responses, computed on first use. None after loading.

    Examples
    --------
    >>> responses = sg.simulate(sg.example_test().select(range(6)), 500, rng=1)
    >>> calibration = sg.calibrate(responses, model="1pl,gpcm")
    >>> calibration.converged, len(calibration.items)
    (True, 6)
    """

    command = "calibrate"
    title = "Calibration"
    table_captions: ClassVar = {
        "fit": "The fit.",
        "groups": "Each group's population.",
        "items": "Item parameters, with standard errors.",
    }
    plots: ClassVar = {
        "items": Plot(
            "scoregauge.reporting.figures:plot_item_curves",
            "The items' curves and the test's information.",
        )
    }

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {"fit": self.fit, "groups": self.groups, "items": self.items}

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        from scoregauge.api.diagnostics import diagnose

        arguments = vars(self).get("_diagnosis_arguments")
        return None if arguments is None else diagnose(self.test, **arguments)

    def _repr_html_(self) -> str:
        return render_html(self.tables.values(), self.notes)

    def save(self, directory: str | Path, title: str | None = None) -> None:
        """Write the directory that `read_calibration` reads, with a report on the fit."""
        from scoregauge.api.diagnostics import write_calibration_report
        from scoregauge.io.calibrations import write_calibration_tables
        from scoregauge.io.writing import open_output_directory

        with open_output_directory(Path(directory), self.command) as staging_directory:
            write_calibration_tables(self, staging_directory)
            write_calibration_report(self, staging_directory, title)

    @classmethod
    def load(cls, directory: str | Path) -> Calibration:
        """Read the directory that `save` wrote, as `read_calibration` does."""
        return read_calibration(directory)


def calibrate(
    responses: Responses,
    *,
    model: Models | None = None,
    groups: ArrayLike | str | None = None,
    reference_group: object | None = None,
    fixed: ItemsLike | None = None,
    equivalent_samples: bool = False,
    testlets: Testlets | str | Path | None = None,
    testlet_model: str | None = None,
    case_weights: ArrayLike | str | None = None,
    weight_type: str | None = None,
    lowest_code: int = 0,
    highest_code: int | None = None,
    unused_categories: str = "refuse",
    priors: PriorsLike = None,
    information: str = "observed",
    D: float | None = None,
    max_iterations: int = 2000,
) -> Calibration:
    """Estimate item parameters, and a normal population per group, by marginal maximum likelihood.

    Parameters
    ----------
    responses : DataFrame or array_like
        One column per item. A blank (NaN) is an item that was not administered.
    model : str, ItemModel, list or mapping
        One model for all items, one per item, or a mapping by item name. A pair such as
        "3pl,gpcm" means the first for two-category items and the second for the others.
    groups : array_like or str, optional
        Each row's group label, or the name of the column that holds them.
    reference_group : optional
        The group that sets the scale. By default, the first.
    fixed : Test, Calibration, DataFrame or path, optional
        Items with known parameters. Those that `responses` has are anchors, and set the scale.
    equivalent_samples : bool
        Accept items that no examinee links to an anchor, because all examinees of a group are a
        random sample of one population.
    testlets : DataFrame, mapping, list or path, optional
        Each item's testlet: a table with the columns `item` and `testlet`, a mapping by item name,
        or one label per item. An item without a label is stand-alone.
    testlet_model : {"bifactor", "testlet"}, optional
        One specific slope per item, or one variance per testlet. The default is "testlet" if all
        items are of the Rasch family, and otherwise "bifactor".
    case_weights : array_like or str, optional
        Each row's weight, or the name of the column that holds them.
    weight_type : {"frequency", "sampling"}, optional
        By default, whole numbers are frequencies, and other weights are sampling weights.
    lowest_code, highest_code : int, optional
        The codes of the first category, and of the last category of polytomous items. By default,
        0 and each item's highest response.
    unused_categories : {"refuse", "keep"}
        What to do if no one chose a category. "keep" gives it a probability near 0.
    priors : "weak" or mapping, optional
        Priors for Bayes modal estimates, such as {"c": (5, 17)}. By default, none.
    information : {"observed", "cross-product"}
        The information matrix that is inverted for the covariance.
    D : float, optional
        The scaling constant of the reported slopes, 1 by default, and of a `fixed` table.
    max_iterations : int
        The optimizer's iteration limit.

    Returns
    -------
    Calibration

    Examples
    --------
    >>> test = sg.Test.from_parameters("2pl", a=1.5, b=[-1, -0.5, 0, 0.5, 1], D=1)
    >>> calibration = sg.calibrate(sg.simulate(test, 20_000, rng=1), model="1pl")
    >>> calibration.items["b"].round(1).abs().tolist()
    [1.0, 0.5, 0.0, 0.5, 1.0]
    """
    for name, value, required_name, required in (
        ("reference_group", reference_group, "groups", groups),
        ("equivalent_samples", equivalent_samples or None, "fixed", fixed),
        ("weight_type", weight_type, "case_weights", case_weights),
        ("testlet_model", testlet_model, "testlets", testlets),
    ):
        if value is not None and required is None:
            raise InputError(f"`{name}` needs `{required_name}`; got only `{name}={value!r}`.")
    responses, groups = _extract_column(responses, groups, "groups")
    responses, case_weights = _extract_column(responses, case_weights, "case_weights")
    if isinstance(testlets, str | os.PathLike):
        testlets = _read_testlet_table(Path(testlets))
    fixed_items = None if fixed is None else load_fixed_items(fixed, model, D)
    responses = subtract_lowest_code(responses, lowest_code)
    calibration = estimation.calibrate(
        responses,
        model=model,
        groups=groups,
        reference_group=reference_group,
        fixed=fixed_items,
        equivalent_samples=equivalent_samples,
        testlets=testlets,
        testlet_model=testlet_model,
        case_weights=case_weights,
        weight_type=weight_type,
        lowest_code=lowest_code,
        highest_code=highest_code,
        unused_categories=unused_categories,
        priors=priors,
        information=information,
        D=1.0 if D is None else D,
        max_iterations=max_iterations,
    )
    if calibration.reversed_items:
        warnings.warn(calibration.notes[-1], stacklevel=2)
    group_column = getattr(groups, "name", None)
    calibration = replace(calibration, group_column=str(group_column or ""))
    result = convert_result(Calibration, calibration)
    # Copies, so that the diagnosis is of these data even if the caller changes them.
    codes = encode_responses(responses, result.test.names, result.test.categories)
    vars(result)["_diagnosis_arguments"] = {
        "responses": EncodedResponses(codes, result.test.names),
        "groups": None if groups is None else np.array(groups),
        "case_weights": None if case_weights is None else np.array(case_weights),
        "weight_type": weight_type,
        "fixed": [name for name in result.test.names if fixed_items and name in fixed_items.names],
    }
    return result


def read_calibration(
    source: str | Path,
    *,
    where: Mapping[str, object] | None = None,
    items: str | Sequence[str] | None = None,
) -> Calibration:
    """Read the directory that `scoregauge calibrate` or `Calibration.save` wrote.

    Rows deleted from its items.csv are left out, and columns added to it are kept. A changed
    parameter is refused, because the covariance would not apply to it.

    Parameters
    ----------
    source : str or Path
        The directory.
    where, items : optional
        Select items, as in `read_items`.

    Returns
    -------
    Calibration

    Examples
    --------
    >>> responses = sg.simulate(sg.example_test().select(range(6)), 500, rng=1)
    >>> sg.calibrate(responses, model="1pl,gpcm").save("calibration")
    >>> len(sg.read_calibration("calibration").test)
    6
    """
    from scoregauge.io import calibrations

    return convert_result(Calibration, calibrations.read_calibration(Path(source), where, items))


@limit_blas_threads()
def estimate_population(
    test: ItemsLike,
    responses: Responses,
    *,
    shape: str = "normal",
    case_weights: ArrayLike | str | None = None,
    lowest_code: int = 0,
) -> Population:
    """Estimate the examinees' population by maximum likelihood, with the items known.

    Parameters
    ----------
    test : Test, Calibration, DataFrame or path
        The items.
    responses : DataFrame or array_like
        One column per item. A blank (NaN) is an item that was not administered.
    shape : {"normal", "histogram"}
        A normal distribution, or an empirical histogram (Mislevy, 1984).
    case_weights : array_like or str, optional
        Each row's weight, or the name of the column that holds them.
    lowest_code : int
        The code of the first category.

    Returns
    -------
    Normal or Histogram

    Examples
    --------
    >>> test = sg.example_test()
    >>> population = sg.estimate_population(test, sg.simulate(test, 9000, population=(1, 2), rng=1))
    >>> round(population.mean), round(population.sd)
    (1, 2)
    """
    items = _get_test(load_items(test))
    responses, case_weights = _extract_column(responses, case_weights, "case_weights")
    codes = encode_coded_responses(responses, items, lowest_code)
    return estimate_population_from_codes(items, codes, shape, case_weights)


def _get_test(items: Test | engine_result.Calibration) -> Test:
    return items if isinstance(items, Test) else items.validate_convergence().test


def load_fixed_items(fixed: ItemsLike, model: Models | None, D: float | None) -> Test:
    """Return `fixed` as a test. A table that states no model takes the calibration's `model`."""
    from scoregauge.io.items import read_items

    is_file = isinstance(fixed, str | os.PathLike) and not Path(fixed).is_dir()
    if not (is_file or isinstance(fixed, pd.DataFrame)):
        return _get_test(load_items(fixed, "fixed"))
    if isinstance(model, str):
        # Anchors need not have the new items' model or D, so a mismatch is not an error.
        for scaling in dict.fromkeys([D, None]):
            with suppress(InputError):
                return read_items(fixed, D=scaling, model=model.split(",")[-1].strip())
    return read_items(fixed, D=D)


def _read_testlet_table(path: Path) -> pd.DataFrame:
    from scoregauge.io import tabular

    with tabular.translate_read_errors(path):
        header, *rows = tabular.read_rows(path, None, lambda rows: True)
        return pd.DataFrame([dict(zip(header, row, strict=False)) for row in rows])


def _extract_column(
    responses: Responses, column: ArrayLike | str | None, parameter: str
) -> tuple[Responses, ArrayLike | None]:
    """If `column` is a column name, return the other columns and that one."""
    if not isinstance(column, str):
        return responses, column
    if not isinstance(responses, pd.DataFrame):
        raise InputError(
            f"`{parameter}` names the column '{column}', so `responses` must be a DataFrame."
        )
    if column not in responses:
        message = format_unknown_value_message("column", column, map(str, responses.columns))
        raise InputError(f"`{parameter}`: {message}")
    return responses.drop(columns=column), responses[column]
