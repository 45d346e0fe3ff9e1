"""The values that the number-correct paper states for each of its two tests."""

from dataclasses import dataclass

NUMBER_CORRECT, TCC, NARROW_EAP, WIDE_EAP = "Number correct", "TCC", "EAP N(0, 1)", "EAP N(0, 10)"
ESTIMATES = (TCC, NARROW_EAP, WIDE_EAP)

Interval = tuple[float, float]


@dataclass(frozen=True)
class PublishedTest:
    """Intervals are on theta. `design` names the config's block that varies the stand-ins."""

    name: str
    design: str
    reliabilities: dict[str, float]
    is_easy: bool
    reliable_interval: Interval
    conditional_reliability_range: Interval | None
    estimate_ranges: dict[str, Interval]
    similar_eap_interval: Interval
    identical_csem_interval: Interval
    similar_tcc_interval: Interval


TESTS = (
    PublishedTest(
        name="ELA-10",
        design="ela_stand_ins",
        reliabilities={NUMBER_CORRECT: 0.848, TCC: 0.840, NARROW_EAP: 0.844, WIDE_EAP: 0.837},
        is_easy=True,
        reliable_interval=(-3, 1.5),
        conditional_reliability_range=(0.60, 0.85),
        estimate_ranges={TCC: (-4, 4), NARROW_EAP: (-3, 3), WIDE_EAP: (-3.5, 3.3)},
        similar_eap_interval=(-1, 1),
        identical_csem_interval=(-3, 3),
        similar_tcc_interval=(-2, 1),
    ),
    PublishedTest(
        name="Math-10",
        design="math_stand_ins",
        reliabilities={NUMBER_CORRECT: 0.912, TCC: 0.831, NARROW_EAP: 0.904, WIDE_EAP: 0.874},
        is_easy=False,
        reliable_interval=(-1, 4),
        conditional_reliability_range=None,
        estimate_ranges={TCC: (-4, 4), NARROW_EAP: (-2, 2.7), WIDE_EAP: (-3.3, 4)},
        similar_eap_interval=(0, 2),
        identical_csem_interval=(-1, 4),
        similar_tcc_interval=(-1, 2),
    ),
)
