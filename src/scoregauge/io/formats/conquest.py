"""ConQuest's show file (.shw), for the Rasch, rating scale and partial credit models."""

import re

from scoregauge.core.errors import InputError
from scoregauge.io.formats.records import ItemSource, ParsedItemFile, build_numbered_columns
from scoregauge.model.population import Normal

_ESTIMATE = r"(-?\d+\.\d{3})(?!\d)"
_MODELS = {("item",): "rasch", ("item", "step"): "rsm", ("item", "item*step"): "pcm"}
_UNSUPPORTED = re.compile(r"Dimension[ _]+2\b|SCORES? ESTIMATES|^\s*Tau\b|scoresfree", re.I | re.M)


def _split_terms(text: str) -> dict[str, list[str]]:
    """Return the numbered lines of each term's table."""
    tables = re.findall(r"^TERM \d+: *([^\n]*)\n(.*?)^(?:An asterisk|={10})", text, re.M | re.S)
    return {
        name.strip().lower(): [line for line in body.splitlines() if re.match(r"\s*\d+\s", line)]
        for name, body in tables
    }


def _parse_thresholds(lines: list[str], is_by_item: bool) -> dict[str, list[float]]:
    """Return the steps' offsets by item number; under "" for a rating scale."""
    pattern = rf"\s*(\d+)\s.*?\s(\d+)\s+{_ESTIMATE}" if is_by_item else rf"()\s*(\d+)\s+{_ESTIMATE}"
    thresholds: dict[str, list[float]] = {}
    for match in filter(None, (re.match(pattern, line) for line in lines)):
        values = thresholds.setdefault(match[1], [])
        values.append(float(match[3]))
        if int(match[2]) != len(values):
            raise InputError(f"the steps are not numbered 1, 2, … at '{match[0].strip()}'.")
    return thresholds


def _parse_population(text: str) -> Normal | None:
    """Return the population, unless it is conditional on regression variables."""
    regression = re.search(r"^Regression Variable[^\n]*\n(.*?)^-{10}", text, re.M | re.S)
    rows = regression[1].split("\n") if regression else []
    constant = re.fullmatch(rf"\s*CONSTANT\s+{_ESTIMATE}.*", "\n".join(filter(str.strip, rows)))
    variance = re.search(r"^Variance\s+(\d+\.\d+)", text, re.M)
    return Normal(float(constant[1]), float(variance[1]) ** 0.5) if constant and variance else None


def parse_conquest(source: ItemSource) -> ParsedItemFile | None:
    if not any("TABLES OF RESPONSE MODEL PARAMETER ESTIMATES" in line for line in source.lines):
        return None
    text = "\n".join(source.lines)
    terms = _split_terms(text)
    if tuple(terms) not in _MODELS or _UNSUPPORTED.search(text):
        raise InputError(
            f"it is a ConQuest file of the model {' + '.join(terms)}. Only the unidimensional "
            "Rasch models item, item + step and item + item*step are read."
        )
    model, parsed = _MODELS[tuple(terms)], ParsedItemFile("ConQuest")
    is_by_item = "item*step" in terms
    thresholds = _parse_thresholds(terms.get("item*step") or terms.get("step", []), is_by_item)
    for line in terms["item"]:
        if not (match := re.match(rf"\s*(\d+)\s+(\S.*?)\s+{_ESTIMATE}", line)):
            raise InputError(f"the item '{line[:22].strip()}' has no estimate. Remove its line.")
        number, name, location = match.groups()
        offsets = thresholds.get(number if is_by_item else "", [0.0])
        steps = build_numbered_columns("b", (float(location) + offset for offset in offsets))
        parsed.records.append(
            {"item": name, "model": model if len(steps) > 1 else "rasch", **steps}
        )
    if population := _parse_population(text):
        parsed.populations[""] = population
    else:
        parsed.notes.append("The file has no unconditional population.")
    return parsed
