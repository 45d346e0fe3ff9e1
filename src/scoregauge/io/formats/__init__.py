"""Other programs' item files. Each parser rewrites one layout as an ordinary item table."""

from scoregauge.io.formats import bilog, conquest, flexmirt, mirt, parscale, r_packages, winsteps
from scoregauge.io.formats.records import ItemSource, ParsedItemFile

__all__ = ["ItemSource", "ParsedItemFile", "parse_external_format"]

_PARSERS = (
    flexmirt.parse_flexmirt,
    flexmirt.reject_irtpro_parameters,
    winsteps.parse_winsteps,
    parscale.parse_parscale,
    bilog.parse_bilog,
    conquest.parse_conquest,
    mirt.parse_printed_mirt,
    mirt.parse_bock_table,
    r_packages.parse_tam,
    r_packages.parse_testdesign,
    r_packages.parse_irtq,
    r_packages.parse_mirtutils_clusters,
)


def parse_external_format(source: ItemSource) -> ParsedItemFile | None:
    """Return the items of `source`, if it has the layout of a known program."""
    return next((parsed for parse in _PARSERS if (parsed := parse(source))), None)
