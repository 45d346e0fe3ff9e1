"""The item tables of R's TAM, TestDesign, irtQ and MIRTutils."""

import re

from scoregauge.core.errors import InputError
from scoregauge.io.formats.records import ItemSource, ParsedItemFile, Record, build_numbered_columns
from scoregauge.io.tabular import BLANKS, parse_number

# Each TestDesign model's leading parameters, and whether steps follow them.
_TESTDESIGN_MODELS = {
    "1PL": ("rasch", ["b"], False),
    "2PL": ("2pl", ["a", "b"], False),
    "3PL": ("3pl", ["a", "b", "c"], False),
    "PC": ("pcm", [], True),
    "GPC": ("gpcm", ["a"], True),
    "GR": ("grm", ["a"], True),
}
_IRTQ_MODELS = {
    "1PLM": "1pl",
    "2PLM": "2pl",
    "3PLM": "3pl",
    "DRM": "",
    "GRM": "grm",
    "GPCM": "gpcm",
}


def _list_filled_cells(row: dict[str, str], pattern: str) -> list[str]:
    """Return the cells whose headings match `pattern`, without trailing blanks."""
    cells = [cell for heading, cell in row.items() if re.fullmatch(pattern, heading)]
    while cells and cells[-1].lower() in BLANKS:
        cells.pop()
    return cells


def _convert_irt_row(row: dict[str, str], is_rasch: bool) -> Record:
    thresholds = _list_filled_cells(row, r"tau\.Cat\d+")
    models = ("rasch", "pcm") if is_rasch else ("2pl", "gpcm")
    record: Record = {"item": row["item"], "model": models[len(thresholds) > 1], "D": 1}
    return (
        record | {"a": row["alpha"], "b": row["beta"]} | build_numbered_columns("tau", thresholds)
    )


def _convert_design_row(row: dict[str, str]) -> Record:
    """Convert a row of $item, where log(P(k) / P(0)) is B_k * theta - AXsi_k."""
    intercepts = [-parse_number(cell) for cell in _list_filled_cells(row, r"AXsi_\.Cat\d+")]
    slopes = [parse_number(cell) for cell in _list_filled_cells(row, r"B\.Cat\d+\.Dim1")]
    slopes = slopes[: len(intercepts)]
    if not slopes:
        raise InputError(f"item {row['item']} has no parameters.")
    record: Record = {"item": row["item"], **build_numbered_columns("intercept", intercepts)}
    if any(abs(slope - (k + 1) * slopes[0]) > 0.002 * (k + 1) for k, slope in enumerate(slopes)):
        return record | {"model": "nominal", "a": 1, **build_numbered_columns("ak", slopes)}
    models = ("rasch", "pcm") if slopes[0] == 1 else ("2pl", "gpcm")
    return record | {"model": models[len(slopes) > 1], "a": slopes[0]}


def parse_tam(source: ItemSource) -> ParsedItemFile | None:
    """Parse a fitted model's $item_irt or $item."""
    if rows := source.find_table(r",item,alpha,beta|,?item,alpha,beta(,tau\.Cat\d+)+"):
        is_rasch = all(parse_number(row["alpha"]) == 1 for row in rows)
        return ParsedItemFile("TAM", [_convert_irt_row(row, is_rasch) for row in rows])
    design_header = r",?item,N,M,xsi\.item(,AXsi_\.Cat\d+)+(,B\.Cat\d+\.Dim1)+"
    if rows := source.find_table(design_header):
        return ParsedItemFile("TAM", [_convert_design_row(row) for row in rows])
    if source.find_table(r",?xsi,se\.xsi|.*,AXsi_\.Cat1,.*"):
        raise InputError(
            "it is TAM's $xsi, which has no slopes, or a TAM table with guessing or several "
            "dimensions. Give a unidimensional model's $item_irt or $item."
        )
    return None


def parse_testdesign(source: ItemSource) -> ParsedItemFile | None:
    """Parse an item pool, in which the meaning of PAR1, PAR2, … depends on the row's model."""
    rows = source.find_table(r"(?i),?ID,MODEL(,PAR\d+)+(,[^,]*)*")
    if rows is None:
        return None
    parsed = ParsedItemFile("TestDesign")
    for row in rows:
        cells = {heading.upper(): cell for heading, cell in row.items()}
        name, values = cells["ID"], _list_filled_cells(cells, r"PAR\d+")
        if cells["MODEL"].upper() not in _TESTDESIGN_MODELS:
            raise InputError(
                f"item {name} has the model '{cells['MODEL']}'. TestDesign's models are "
                f"{', '.join(_TESTDESIGN_MODELS)}."
            )
        model, columns, has_steps = _TESTDESIGN_MODELS[cells["MODEL"].upper()]
        if len(values) < len(columns) + has_steps or (len(values) > len(columns) and not has_steps):
            raise InputError(f"item {name} has {len(values)} parameters, unlike its model {model}.")
        other_cells = {k: v for k, v in row.items() if not re.fullmatch(r"(?i)|ID|MODEL|PAR\d+", k)}
        parsed.records.append(
            {"item": name, "model": model, "D": 1}
            | dict(zip(columns, values, strict=False))
            | build_numbered_columns("b", values[len(columns) :])
            | other_cells
        )
    return parsed


def parse_irtq(source: ItemSource) -> ParsedItemFile | None:
    """Parse item metadata: par.1 is a, and the rest are b and c, or the steps. D is not stated."""
    rows = source.find_table(r",?id,cats,model(,par\.\d+)+")
    if rows is None:
        return None
    parsed = ParsedItemFile("irtQ")
    for row in rows:
        model = _IRTQ_MODELS.get(row["model"].upper())
        if model is None:
            raise InputError(
                f"item {row['id']} has the model '{row['model']}'. irtQ's models are "
                f"{', '.join(_IRTQ_MODELS)}."
            )
        slope, *values = _list_filled_cells(row, r"par\.\d+") or [""]
        if model in ("grm", "gpcm"):
            parameters = build_numbered_columns("b", values)
        elif len(values) > 2:
            raise InputError(f"item {row['id']} is dichotomous, but has more than 3 parameters.")
        else:
            parameters = dict(zip("bc", values, strict=False))
        record = {"item": row["id"], "model": model, "categories": row["cats"], "a": slope}
        parsed.records.append(record | parameters)
    return parsed


def parse_mirtutils_clusters(source: ItemSource) -> ParsedItemFile | None:
    """Parse Rasch testlet items, where an assertion is an item and `ItemID` is its testlet."""
    rows = source.find_table(r",?a,b,cluster_var,position,ItemID,AssertionID")
    if rows is None:
        return None
    model = "rasch" if all(parse_number(row["a"]) == 1 for row in rows) else "2pl"
    headings = {
        "item": "AssertionID",
        "a": "a",
        "b": "b",
        "testlet": "ItemID",
        "testlet_variance": "cluster_var",
    }
    records: list[Record] = [
        {"model": model, "D": 1, **{role: row[heading] for role, heading in headings.items()}}
        for row in rows
    ]
    return ParsedItemFile("MIRTutils", records)
