"""The option that selects estimators."""

from scoregauge.cli.option import add_option

add_estimators_option = add_option(
    "--estimators",
    metavar="A,B",
    help="from sum, tcc, tcc_fit, sum_eap, sum_map, mle, wle, map, eap, weighted "
    "(default: all but tcc_fit)",
)
