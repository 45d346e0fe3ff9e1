"""The likelihoods of examinees' response patterns.

Items are partitioned into blocks. The log-likelihood of each pattern of a block is computed once,
so an examinee costs one row addition for each block, not for each item.
"""

from __future__ import annotations

import numpy as np

from scoregauge.core.compilation import SIMD_WIDTH, compile_kernel
from scoregauge.core.simd import load_vector, store_vector
from scoregauge.core.types import FloatArray, IntArray
from scoregauge.model.test import Test
from scoregauge.score_tables.summed import ItemSetSummedScoreTable, compute_summed_scores
from scoregauge.score_tables.table import CurveFunction, ScoreTable

_CACHE_CELL_COUNT = 150_000  # keeps the block tables in a core's own cache


@compile_kernel
def _encode_blocks(
    responses: IntArray,
    item_offsets: IntArray,
    strides: IntArray,
    row_offsets: IntArray,
    missing_shift: int,
) -> IntArray:
    """Return each examinee's table rows, without unanswered blocks and padded with -1."""
    codes = np.full((len(responses), len(row_offsets) - 1), -1, dtype=np.int32)
    cumulative_codes = np.zeros(len(strides) + 1, dtype=np.int64)
    for n in range(len(responses)):
        total = code_count = 0
        for item in range(len(strides)):
            total += strides[item] * (responses[n, item] + missing_shift)
            cumulative_codes[item + 1] = total
        for block in range(len(row_offsets) - 1):
            code = (
                cumulative_codes[np.uint64(item_offsets[block + 1])]
                - cumulative_codes[np.uint64(item_offsets[block])]
            )
            is_administered = min(
                code + 1 - missing_shift, 1
            )  # arithmetic, since a branch would be mispredicted
            codes[n, np.uint64(code_count)] = is_administered * (row_offsets[block] + code + 1) - 1
            code_count += is_administered
    return codes


@compile_kernel
def _tabulate_blocks(
    curves: FloatArray,
    offsets: IntArray,
    item_offsets: IntArray,
    strides: IntArray,
    row_offsets: IntArray,
    missing_shift: int,
    is_product: bool,
) -> FloatArray:
    """Return the sum, or the product, of the outcome `curves` of each pattern of each block."""
    table = np.empty((row_offsets[-1], curves.shape[1]))
    for block in range(len(row_offsets) - 1):
        table[row_offsets[block]] = 1.0 if is_product else 0.0
        for item in range(item_offsets[block], item_offsets[block + 1]):
            for k in range(offsets[item + 1] - offsets[item] - 1, -1, -1):
                curve, shift = curves[offsets[item] + k], (k + missing_shift) * strides[item]
                for row in range(row_offsets[block], row_offsets[block] + strides[item]):
                    if is_product:
                        for q in range(len(curve)):
                            table[row + shift, q] = table[row, q] * curve[q]
                    else:
                        for q in range(len(curve)):
                            table[row + shift, q] = table[row, q] + curve[q]
    return table


@compile_kernel
def _add_indexed_rows(
    source: FloatArray, target: FloatArray, codes: IntArray, to_examinees: bool
) -> None:
    """Add table rows to their examinees' rows, or examinees' rows to their table rows."""
    width = source.shape[1]
    simd_width = width - width % SIMD_WIDTH
    for n in range(len(codes)):
        for k in range(codes.shape[1]):
            code = np.int64(codes[n, k])
            if code < 0:
                break
            target_row, source_row = (n, code) if to_examinees else (code, n)
            for q in range(0, simd_width, SIMD_WIDTH):
                index, term = target_row * width + q, load_vector(source, source_row * width + q)
                store_vector(target, index, load_vector(target, index) + term)
            for q in range(simd_width, width):
                target[target_row, q] += source[source_row, q]


@compile_kernel
def _sum_by_category(
    table: FloatArray,
    offsets: IntArray,
    item_offsets: IntArray,
    strides: IntArray,
    row_offsets: IntArray,
    missing_shift: int,
) -> FloatArray:
    """Apply the transpose of `_tabulate_blocks`. `table` is overwritten."""
    curves = np.zeros((offsets[-1], table.shape[1]))
    for block in range(len(row_offsets) - 1):
        for item in range(item_offsets[block + 1] - 1, item_offsets[block] - 1, -1):
            for k in range(offsets[item + 1] - offsets[item]):
                curve, shift = curves[offsets[item] + k], (k + missing_shift) * strides[item]
                for row in range(row_offsets[block], row_offsets[block] + strides[item]):
                    for q in range(len(curve)):
                        curve[q] += table[row + shift, q]
                    if shift:
                        for q in range(len(curve)):
                            table[row, q] += table[row + shift, q]
    return curves


def gather_rows(table: FloatArray, codes: IntArray) -> FloatArray:
    """Return the sum of the rows of `table` that each row of `codes` lists before its first -1."""
    sums = np.zeros((len(codes), table.shape[1]))
    _add_indexed_rows(np.ascontiguousarray(table), sums, codes, True)
    return sums


class ItemBlockLookup:
    """A partition of `test` into blocks, sized by the examinee count and the node count."""

    def __init__(
        self, test: Test, *, has_missing: bool, examinee_count: int, column_count: int
    ) -> None:
        self.test, self.has_missing = test, has_missing
        option_counts = (test.categories + has_missing).tolist()
        max_row_count = min(
            256, examinee_count // 8, max(27, 6 * _CACHE_CELL_COUNT // (len(test) * column_count))
        )
        item_offsets, strides, row_offsets, rows = [0], [], [0], 1
        for item, count in enumerate(option_counts):
            if rows > 1 and rows * count > max_row_count:
                item_offsets.append(item)
                row_offsets.append(row_offsets[-1] + rows)
                rows = 1
            strides.append(rows)
            rows *= count
        self.rows = row_offsets[-1] + rows
        self._layout = (
            np.array([*item_offsets, len(test)]),
            np.array(strides),
            np.array([*row_offsets, self.rows]),
            int(has_missing),
        )
        self._factor_cache: dict[tuple[bytes, float], FloatArray] = {}
        self._cache: dict[tuple[CurveFunction, bytes], FloatArray] = {}

    def encode(self, responses: IntArray) -> IntArray:
        codes = _encode_blocks(responses, *self._layout)
        if not self.has_missing or codes.shape[1] < 64:
            return codes
        # Sparse rows fill few columns, and calibration keeps every chunk's codes in memory.
        column_count = int((codes.max(axis=0, initial=-1) >= 0).sum())
        return np.ascontiguousarray(codes[:, :column_count])

    def tabulate(self, category_curves: FloatArray, *, is_product: bool = False) -> FloatArray:
        return _tabulate_blocks(category_curves, self.test.offsets, *self._layout, is_product)

    def sum_by_category(self, table: FloatArray) -> FloatArray:
        """Convert totals by block pattern to totals by outcome row. `table` is overwritten."""
        return _sum_by_category(table, self.test.offsets, *self._layout)

    def get_table(self, curves: CurveFunction, theta: FloatArray) -> FloatArray:
        """Return the cached block table of outcome curves or item curves."""
        key = curves, theta.tobytes()
        if key not in self._cache:
            values = curves(theta)
            if len(values) > len(self.test):
                self._cache[key] = self.tabulate(values)
            elif self.has_missing:
                self._cache[key] = self.tabulate(self.test.repeat_by_category(values))
            else:
                self._cache[key] = values.sum(axis=0, keepdims=True)
        return self._cache[key]

    def get_likelihood_factors(self, theta: FloatArray, min_factor: float) -> FloatArray:
        """Return each block row's likelihood relative to its maximum, and a last row of ones."""
        key = theta.tobytes(), min_factor
        if key not in self._factor_cache:
            log_likelihoods = self.get_table(self.test.compute_log_probabilities, theta)
            log_likelihoods = np.vstack(
                [log_likelihoods - log_likelihoods.max(axis=1, keepdims=True), np.zeros(len(theta))]
            )
            self._factor_cache[key] = np.exp(np.maximum(log_likelihoods, np.log(min_factor)))
        return self._factor_cache[key]

    def build_table(self, responses: IntArray) -> ResponsePatternTable:
        return ResponsePatternTable(self, responses)


class ResponsePatternTable(ScoreTable):
    """One row for each examinee. `responses` is C-ordered int8, with -1 if missing."""

    def __init__(self, blocks: ItemBlockLookup, responses: IntArray) -> None:
        self.blocks, self.test, self.responses = blocks, blocks.test, responses
        self.block_codes = blocks.encode(responses)
        self._cache: dict[tuple[CurveFunction, bytes], FloatArray] = {}

    def gather(self, table: FloatArray) -> FloatArray:
        """Return the sum of each examinee's rows of a block table."""
        return gather_rows(table, self.block_codes)

    def scatter(self, rows: FloatArray, table: FloatArray) -> None:
        """Add each examinee's row to their rows of a block table."""
        _add_indexed_rows(rows, table, self.block_codes, False)

    def _sum_curves(self, curves: CurveFunction, theta: FloatArray) -> FloatArray:
        key = curves, theta.tobytes()
        if key not in self._cache:
            self._cache[key] = self.gather(self.blocks.get_table(curves, theta))
        return self._cache[key]

    def compute_log_likelihood(self, theta: FloatArray) -> FloatArray:
        return self._sum_curves(self.test.compute_log_probabilities, theta)

    def sum_item_curves(self, item_curves: CurveFunction, theta: FloatArray) -> FloatArray:
        if self.blocks.has_missing:
            return self._sum_curves(item_curves, theta)
        return self.blocks.get_table(item_curves, theta)

    def build_summed_table(self) -> ItemSetSummedScoreTable:
        """Return the table of each examinee's summed score on the items that they answered."""
        scores = compute_summed_scores(self.test, self.responses)
        return ItemSetSummedScoreTable(self, self.test, self.responses >= 0, scores)
