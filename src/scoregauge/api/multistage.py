"""`Multistage`."""

from __future__ import annotations

import os
from pathlib import Path

import pandas as pd

from scoregauge.designs.multistage.design import MultistageDesign
from scoregauge.estimators.base import Estimator


class Multistage(MultistageDesign):
    """A multistage test, whose modules are named in the item table's column `module`.

    Parameters
    ----------
    routing : DataFrame or path
        The columns `from`, `to`, `lower` and, optionally, `probability`. After the module or path
        (such as "R/E") in `from`, an examinee goes to the module with the highest `lower` that
        their routing score reaches; a blank `lower` is -inf. Rows with equal `from` and `lower`
        are drawn at random with `probability`. A blank `from` marks a panel's first module.
    route_by : str or Estimator
        "sum" or any estimator of theta, on all items so far, or "module_sum".

    Examples
    --------
    >>> import pandas as pd, scoregauge as sg
    >>> items = sg.example_test().table().assign(module=["R", "E", "H"] * 8)
    >>> routing = pd.DataFrame({"from": "R", "to": ["E", "H"], "lower": [None, 0.0]})
    >>> result = sg.accuracy(items, design=sg.Multistage(routing), estimators="eap")
    >>> result.paths["path"].tolist()
    ['R/E', 'R/H']
    """

    def __init__(
        self, routing: pd.DataFrame | str | os.PathLike[str], route_by: str | Estimator = "eap"
    ) -> None:
        if isinstance(routing, str | os.PathLike):
            from scoregauge.io.routing import read_routing_table

            routing = read_routing_table(Path(routing))
        super().__init__(pd.DataFrame(routing), route_by)
