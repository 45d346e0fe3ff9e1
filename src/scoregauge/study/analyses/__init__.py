"""What a study computes in each replication. Each kind of analysis is a `StudyAnalysis`."""

from functools import cache
from pathlib import Path

from scoregauge.core.errors import InputError, format_unknown_value_message
from scoregauge.study.analyses.accuracy import AccuracyAnalysis
from scoregauge.study.analyses.base import StudyAnalysis
from scoregauge.study.analyses.equating import EquatingAnalysis
from scoregauge.study.analyses.local_reliability import LocalReliabilityAnalysis
from scoregauge.study.analyses.recovery import RecoveryAnalysis
from scoregauge.study.analyses.user_defined import UserAnalysis
from scoregauge.study.settings import ConditionSettings
from scoregauge.study.user_code import is_user_reference

ANALYSES: dict[str, StudyAnalysis] = {
    analysis.name: analysis
    for analysis in (
        AccuracyAnalysis(),
        EquatingAnalysis(),
        LocalReliabilityAnalysis(),
        RecoveryAnalysis(),
    )
}


@cache
def _get_user_analysis(reference: str, directory: Path) -> StudyAnalysis:
    return UserAnalysis(reference, directory)


def select_analysis(settings: ConditionSettings, directory: Path) -> StudyAnalysis:
    """Return the analysis of a condition. A `link` turns the default one into equating."""
    name = settings.analysis
    if is_user_reference(name):
        return _get_user_analysis(name, directory)
    if name not in ANALYSES:
        message = format_unknown_value_message("analysis", name, ANALYSES)
        raise InputError(f"{message} For your own, write FILE.py:FUNCTION.")
    is_linked = settings.link != "none" and name == AccuracyAnalysis.name
    return ANALYSES[EquatingAnalysis.name if is_linked else name]
