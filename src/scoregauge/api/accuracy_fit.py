"""The check of model fit that `accuracy` runs on its responses."""

import numpy as np

import scoregauge as sg
from scoregauge.core.errors import InputError, format_list
from scoregauge.core.tables import ResultTables
from scoregauge.core.types import FloatArray
from scoregauge.model.responses import EncodedResponses
from scoregauge.model.test import Test

MAX_CHECKED_ITEM_COUNT = 1000
MAX_CHECKED_EXAMINEE_COUNT = 50_000
_STATISTICS = "classical,s_x2,curves,displacement,q3"


def add_fit_flags(
    result: ResultTables, test: Test, responses: EncodedResponses, weights: FloatArray | None
) -> None:
    """Add the table `fit_flags` and its notes to `result`, or a note that says why not."""
    if len(test) > MAX_CHECKED_ITEM_COUNT:
        result.notes.append(
            f"Model fit is not checked beyond {MAX_CHECKED_ITEM_COUNT:,} items. Run diagnose."
        )
        return
    # Flags need a large effect, which this many examinees estimate precisely.
    row_count = min(len(responses.codes), MAX_CHECKED_EXAMINEE_COUNT)
    rows = np.sort(np.random.default_rng(0).choice(len(responses.codes), row_count, replace=False))
    try:
        flags = sg.diagnose(
            test,
            EncodedResponses(responses.codes[rows], responses.names),
            case_weights=None if weights is None else weights[rows],
            statistics=_STATISTICS,
        ).flags
    except InputError as error:
        result.notes.append(f"Model fit could not be checked: {error}")
        return
    result.tables["fit_flags"] = flags
    is_dependence = flags["reason"] == "local_dependence"
    if len(misfits := flags.loc[~is_dependence, "items"].unique()):
        result.notes.append(
            f"Items that do not fit these responses: {format_list(misfits)}. The results assume "
            "that they do; diagnose shows the evidence."
        )
    if len(pairs := flags.loc[is_dependence, "items"]):
        result.notes.append(
            f"Locally dependent items: {format_list(f'({pair})' for pair in pairs)}. Reliability "
            "is overstated unless they are modelled as a testlet, with the item columns testlet "
            "and a_specific."
        )
