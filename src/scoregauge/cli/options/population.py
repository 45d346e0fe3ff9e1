"""Options for the population, the prior and the bounds."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import scoregauge as sg
from scoregauge.cli.option import PATH, OptionGroup, declare_option

if TYPE_CHECKING:
    from scoregauge import Test
    from scoregauge.model.population import Population


@dataclass(frozen=True)
class PopulationOptions(OptionGroup):
    section = "Population, prior and bounds"

    population: tuple[float, float] | None = declare_option(
        "--population",
        nargs=2,
        type=float,
        metavar="MEAN SD",
        help="default: the file's, or N(0, 1)",
    )
    skewness: float | None = declare_option(
        "--skewness", type=float, metavar="X", help="makes the population skew-normal"
    )
    mixture: tuple[tuple[float, float, float], ...] = declare_option(
        "--mixture",
        nargs=3,
        type=float,
        multiple=True,
        metavar="WEIGHT MEAN SD",
        excludes=["population", "skewness", "histogram"],
        help="one component of a mixture; repeat for each",
    )
    histogram: Path | None = declare_option(
        "--histogram",
        type=PATH,
        metavar="FILE",
        excludes=["population", "skewness"],
        help="the population as a table of theta and weight",
    )
    prior: tuple[float, float] | None = declare_option(
        "--prior", nargs=2, type=float, metavar="MEAN SD", help="default: the population"
    )
    bounds: tuple[float, float] | None = declare_option(
        "--bounds",
        nargs=2,
        type=float,
        metavar="LO HI",
        help="for mle, wle and tcc (default: mean ± 5 SD)",
    )

    def build_population(self, test: Test) -> Population | None:
        """Return the population that the options specify, or None if they specify none."""
        if self.mixture:
            return sg.Mixture(*zip(*self.mixture, strict=True))
        if self.histogram:
            return sg.read_population(self.histogram)
        if self.skewness is not None:
            from scoregauge.scales.metric import resolve_population

            base = resolve_population(test, self.population)
            return sg.SkewNormal(base.mean, base.sd, self.skewness)
        return sg.Normal(*self.population) if self.population else None
