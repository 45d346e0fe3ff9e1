"""How accurate are this test's scores? See `accuracy`, `score`, `calibrate` and `equate`.

Each public name is imported on first use, so that the command line starts at once.
"""

import importlib
from typing import TYPE_CHECKING

from scoregauge.core.version import VERSION

__version__ = VERSION

PUBLIC_NAMES = {
    "Accuracy": "api.accuracy",
    "accuracy": "api.accuracy",
    "Calibration": "api.calibration",
    "calibrate": "api.calibration",
    "read_calibration": "api.calibration",
    "Diagnosis": "api.diagnostics",
    "diagnose": "api.diagnostics",
    "Composite": "api.composite",
    "composite": "api.composite",
    "prmse": "api.composite",
    "Equating": "api.equating",
    "equate": "api.equating",
    "Linking": "api.linking",
    "link": "api.linking",
    "LocalReliability": "api.local_reliability",
    "local_reliability": "api.local_reliability",
    "Report": "api.report",
    "report": "api.report",
    "ConvergenceWarning": "calibration.calibrate",
    "estimate_population": "api.calibration",
    "InputError": "core.errors",
    "observed_score_equating": "api.equating",
    "true_score_equating": "api.equating",
    "example_test": "io.items",
    "read_items": "io.items",
    "read_population": "io.score_scales",
    "read_scale": "io.score_scales",
    "read_responses": "io.responses",
    "Discrete": "model.population",
    "Histogram": "model.population",
    "Mixture": "model.population",
    "Normal": "model.population",
    "SkewNormal": "model.population",
    "Adaptive": "designs.adaptive.design",
    "Booklets": "designs.booklets",
    "FixedForm": "designs.fixed_form",
    "Multistage": "api.multistage",
    "TestDesign": "designs.base",
    "Estimator": "estimators.base",
    "Estimate": "estimators.base",
    "ItemModel": "model.item_models",
    "Parameter": "model.item_models",
    "Test": "model.test",
    "PerformanceLevels": "scales.performance_levels",
    "LinearScale": "scales.scales",
    "PiecewiseLinearScale": "scales.scales",
    "alpha": "api.conversion",
    "conversion": "api.conversion",
    "score": "api.scoring",
    "score_file": "api.scoring",
    "simulate": "api.simulation",
}
"""The module that defines each public name."""

if TYPE_CHECKING:
    from scoregauge.api.accuracy import Accuracy, accuracy
    from scoregauge.api.calibration import (
        Calibration,
        calibrate,
        estimate_population,
        read_calibration,
    )
    from scoregauge.api.composite import Composite, composite, prmse
    from scoregauge.api.conversion import alpha, conversion
    from scoregauge.api.diagnostics import Diagnosis, diagnose
    from scoregauge.api.equating import (
        Equating,
        equate,
        observed_score_equating,
        true_score_equating,
    )
    from scoregauge.api.linking import Linking, link
    from scoregauge.api.local_reliability import LocalReliability, local_reliability
    from scoregauge.api.multistage import Multistage
    from scoregauge.api.report import Report, report
    from scoregauge.api.scoring import score, score_file
    from scoregauge.api.simulation import simulate
    from scoregauge.calibration.calibrate import ConvergenceWarning
    from scoregauge.core.errors import InputError
    from scoregauge.designs.adaptive.design import Adaptive
    from scoregauge.designs.base import TestDesign
    from scoregauge.designs.booklets import Booklets
    from scoregauge.designs.fixed_form import FixedForm
    from scoregauge.estimators.base import Estimate, Estimator
    from scoregauge.io.items import example_test, read_items
    from scoregauge.io.responses import read_responses
    from scoregauge.io.score_scales import read_population, read_scale
    from scoregauge.model.item_models import ItemModel, Parameter
    from scoregauge.model.population import Discrete, Histogram, Mixture, Normal, SkewNormal
    from scoregauge.model.test import Test
    from scoregauge.scales.performance_levels import PerformanceLevels
    from scoregauge.scales.scales import LinearScale, PiecewiseLinearScale
else:
    __all__ = sorted(PUBLIC_NAMES)

    def __getattr__(name: str) -> object:
        if name not in PUBLIC_NAMES:
            raise AttributeError(f"module 'scoregauge' has no attribute '{name}'")
        return getattr(importlib.import_module(f"scoregauge.{PUBLIC_NAMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *PUBLIC_NAMES})
