"""Selecting names by a list of patterns."""

import re
from collections.abc import Iterable, Sequence

from scoregauge.core.errors import InputError, format_unknown_value_message


def select_names(patterns: str | Iterable[str], names: Sequence[str]) -> list[str]:
    """Return the `names` that match, in their order. `*` is a wildcard, and commas separate."""
    selected_names: set[str] = set()
    texts = [patterns] if isinstance(patterns, str) else list(map(str, patterns))
    for pattern in [
        part for text in texts for part in ([text] if text in names else text.split(","))
    ]:
        expression = re.compile(".*".join(map(re.escape, str(pattern).strip().split("*"))), re.I)
        matches = [pattern] if pattern in names else list(filter(expression.fullmatch, names))
        if not matches:
            raise InputError(f"`items`: {format_unknown_value_message('item', pattern, names)}")
        selected_names.update(matches)
    return [name for name in names if name in selected_names]
