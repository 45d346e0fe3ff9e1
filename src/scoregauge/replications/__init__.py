"""One package for each replicated paper, with its own estimators, tables, figures and findings."""

LAYOUT_PACKAGES = {
    "recursion": "scoregauge.replications.recursion",
    "number_correct": "scoregauge.replications.number_correct",
    "local_reliability": "scoregauge.replications.glas.local_reliability",
    "equating": "scoregauge.replications.glas.equating",
}
"""The package of each `layout`. It has `tables.build_tables` and `figures.build_figures`."""
