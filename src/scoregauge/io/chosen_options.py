"""Responses that keep the option that each examinee chose, for distractor statistics."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from scoregauge.core.types import IntArray
from scoregauge.io.response_coding import ResponseEncoder, ResponseOptions, normalize_cell
from scoregauge.io.responses import ResponseFile
from scoregauge.model.responses import MISSING_CODE, EncodedResponses
from scoregauge.model.test import MAX_CATEGORY_COUNT, Test


@dataclass(frozen=True)
class KeyedResponses(EncodedResponses):
    """`option_codes` index each item's `option_labels` and `option_points`."""

    option_codes: IntArray
    option_labels: list[list[str]]
    option_points: list[list[int]]


class OptionEncoder(ResponseEncoder):
    """Encodes a keyed item's cell as its value in `option_indices`, which all items share."""

    def __init__(self, options: ResponseOptions) -> None:
        super().__init__(options)
        self.option_indices: dict[str, int] = {}

    def count_codes(self, test: Test) -> IntArray:
        return np.full(len(test), MAX_CATEGORY_COUNT)

    def _compute_code(self, cell: object, key: frozenset[str] | None) -> int:
        code = super()._compute_code(cell, key)
        if key is None or code < 0:
            return code
        text = normalize_cell(cell)
        if len(self.option_indices) >= MAX_CATEGORY_COUNT - 1 and text not in self.option_indices:
            text = "other"
        return self.option_indices.setdefault(text, len(self.option_indices))


def read_keyed_responses(
    source: Path | pd.DataFrame, test: Test, options: ResponseOptions
) -> tuple[KeyedResponses, pd.DataFrame]:
    """Return the scored responses with their options, and the columns that are not items."""
    scored, extra_columns = ResponseFile(source, test, options).read_all()
    encoder = OptionEncoder(replace(options, blanks_as_wrong=False))
    chosen, _ = ResponseFile(source, test, encoder.options, encoder).read_all()
    texts = np.array(list(encoder.option_indices), dtype=object)
    option_codes, labels, points = scored.codes.copy(), [], []
    for index, name in enumerate(test.names):
        key = encoder.get_key(name)
        if key is None:
            labels.append(
                [str(code + (options.lowest_code or 0)) for code in range(test.categories[index])]
            )
            points.append(test.points[test.offsets[index] : test.offsets[index + 1]].tolist())
            continue
        codes = chosen.codes[:, index]
        item_options = sorted({*texts[np.unique(codes[codes >= 0])], *key})
        is_omitted = (codes < 0) & (scored.codes[:, index] >= 0)  # under `blanks_as_wrong`
        item_options += ["(blank)"] * bool(is_omitted.any())
        lookup = [item_options.index(text) if text in item_options else 0 for text in texts]
        option_codes[:, index] = np.array([*lookup, MISSING_CODE])[codes]
        option_codes[is_omitted, index] = len(item_options) - 1
        labels.append([text.upper() if len(text) <= 2 else text for text in item_options])
        points.append([int(text in key) for text in item_options])
    return KeyedResponses(scored.codes, scored.names, option_codes, labels, points), extra_columns
