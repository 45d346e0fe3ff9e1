"""Named performance levels."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scoregauge.core.errors import InputError, format_list


@dataclass(frozen=True)
class PerformanceLevels:
    """Ordered, named ranges of the reported score. A score at a cut is in the level above it.

    Parameters
    ----------
    names : sequence of str
        The levels, lowest first.
    cuts : sequence of float
        The lowest reported score of each level but the first, in increasing order.

    Examples
    --------
    >>> levels = sg.PerformanceLevels(["Basic", "Proficient", "Advanced"], [500, 530])
    >>> list(levels.classify([499, 500, 541]))
    ['Basic', 'Proficient', 'Advanced']
    """

    names: Sequence[str]
    cuts: Sequence[float]

    def __post_init__(self) -> None:
        names = tuple(str(name).strip() for name in self.names)
        try:
            cuts = tuple(float(cut) for cut in self.cuts)
        except (TypeError, ValueError):
            raise InputError(f"The cuts of `levels` must be numbers; got {self.cuts}.") from None
        if not cuts or len(names) != len(cuts) + 1:
            raise InputError(
                "`levels` needs at least one cut, and one name more than it has cuts; got "
                f"{len(names)} names ({format_list(names)}) and {len(cuts)} cuts."
            )
        if len(set(names)) < len(names) or "" in names:
            raise InputError(f"`levels` needs distinct, non-empty names; got {list(names)}.")
        if not (np.isfinite(cuts).all() and (np.diff(cuts) > 0).all()):
            raise InputError(f"The cuts of `levels` must be finite and increasing; got {cuts}.")
        object.__setattr__(self, "names", names)
        object.__setattr__(self, "cuts", cuts)

    def classify(self, scores: ArrayLike) -> pd.Categorical:
        """Return each score's level as an ordered categorical. A NaN score has no level."""
        values = np.atleast_1d(np.asarray(scores, dtype=float))
        # The tolerance keeps a score rounded to a step such as 0.1 from falling below its cut.
        level_indices = np.searchsorted(self.cuts, values + 1e-9, side="right")
        level_indices[np.isnan(values)] = -1
        return pd.Categorical.from_codes(level_indices, pd.Index(self.names), ordered=True)


LevelsLike: TypeAlias = PerformanceLevels | Mapping[str, float | str | None]


def as_levels(levels: LevelsLike) -> PerformanceLevels:
    """Convert a mapping of level name to lowest score.

    The lowest level maps to None or -inf. Without one, a level "Below <first name>" is added.
    """
    if isinstance(levels, PerformanceLevels):
        return levels
    if not isinstance(levels, Mapping) or not levels:
        raise InputError(f"`levels` must map each level's name to its lowest score; got {levels}.")
    try:
        cuts = {name: -math.inf if cut is None else float(cut) for name, cut in levels.items()}
    except (TypeError, ValueError):
        raise InputError(f"The cuts of `levels` must be numbers; got {dict(levels)}.") from None
    names = sorted(cuts, key=cuts.__getitem__)
    if cuts[names[0]] != -math.inf:
        names.insert(0, f"Below {names[0]}")
    return PerformanceLevels(names, [cuts[name] for name in names[1:]])
