"""The sentences and references of a report's methods section."""

from collections.abc import Iterable

from scoregauge.core.version import VERSION
from scoregauge.reporting.reported_score import ReportedScore

METHOD_SENTENCES = {
    "summed_scores": "Summed-score distributions came from the Lord-Wingersky recursion (Lord & "
    "Wingersky, 1984).",
    "pattern_scores": "Distributions of pattern scores came from a recursion over classes of "
    "response patterns with nearly equal likelihoods, without simulation.",
    "booklets": "Each examinee was scored from the items of one booklet, and the indices are those "
    "of all booklets together.",
    "multistage": "Each path's distribution was computed by applying the routing rule between "
    "modules, and the paths were added.",
    "sampled_patterns": "Score distributions came from a seeded, stratified sample of response "
    "patterns, each weighted by its likelihood at every ability.",
    "testlets": "Each testlet's specific factor was integrated out, and counts as error.",
    "weighted_sum": "The weighted sum's distribution came from the generalized recursion (Kim, "
    "2013).",
    "wle": "The weighted likelihood estimate is Warm's (Warm, 1989).",
    "true_items": "Responses followed a second set of parameters, and were scored under the first.",
    "classification": "Classification accuracy and consistency integrate each level's conditional "
    "probability over the population (Lee, 2010).",
    "intervals": "Confidence intervals carry the calibration's covariance by the delta method.",
}
OPENING = f"Score accuracy was computed with scoregauge {VERSION}, under item response theory."
DEFINITIONS = (
    "Reliability is the parallel-forms reliability: the variance of the score's conditional mean "
    "over its total variance (Kim, 2012). The SEM is the root of the mean conditional variance. "
    "Conditional reliability is I σ² / (I σ² + 1), where σ² is the population's variance of θ and "
    "I is the reported score's information: the squared slope of its conditional mean over its "
    "conditional variance."
)
TABLE_SCALE_SENTENCE = (
    "Under a raw-to-scale table, the true scale score is the interpolated table at the true raw "
    "score. For the conditional RMSE it was continued linearly in θ past the table's floor and "
    "ceiling, from where its slope falls to half of its median in the middle of the population."
)
FIT_CHECKED = "The responses were checked for item misfit and local dependence; see Model fit."
FIT_NOT_CHECKED = "Model fit was not checked: the results assume that the model fits."
_INPUT_SENTENCES = {
    "Test": "The test had {}.",
    "Design": "The design was {}.",
    "Population": "The ability distribution was {}.",
    "Prior": "The prior was {}.",
    "Bounds": "The bounds on θ were {}.",
    "Scale": "The reported scale was {}.",
    "Cuts": "The cuts were at {}.",
}
_REFERENCES = {
    "Kim, 2012": "Kim, S. (2012). A note on the reliability coefficients for item response "
    "model-based ability estimates. Psychometrika, 77, 153–162.",
    "Kim, 2013": "Kim, S. (2013). Generalization of the Lord-Wingersky algorithm to computing the "
    "distribution of summed test scores based on real-number item scores. Journal of Educational "
    "Measurement, 50, 381–389.",
    "Lee, 2010": "Lee, W. (2010). Classification consistency and accuracy for complex assessments "
    "using item response theory. Journal of Educational Measurement, 47, 1–17.",
    "Lord & Wingersky, 1984": "Lord, F. M., & Wingersky, M. S. (1984). Comparison of IRT "
    "true-score and equipercentile observed-score equatings. Applied Psychological Measurement, "
    "8, 453–461.",
    "Warm, 1989": "Warm, T. A. (1989). Weighted likelihood estimation of ability in item response "
    "theory. Psychometrika, 54, 427–450.",
}


def describe_settings(score: ReportedScore) -> list[str]:
    """Return sentences that state the test, the population and the scoring rule."""
    inputs = score.metadata["inputs"]
    sentences = [
        text.format(inputs[key]) for key, text in _INPUT_SENTENCES.items() if key in inputs
    ]
    return [*sentences, f"The reported score was the {score.properties['description']}."]


def describe_computation(score: ReportedScore) -> list[str]:
    """Return sentences that state how the score's indices were computed."""
    sentences = [METHOD_SENTENCES[key] for key in score.metadata["methods"]]
    return sentences + [TABLE_SCALE_SENTENCE] * score.properties["is_table_scale"]


def describe_numerical_error(scores: Iterable[ReportedScore]) -> list[str]:
    error = max(score.tables["reliability"]["numerical_error"].fillna(0).max() for score in scores)
    if error == 0:
        return []
    return [
        f"The estimated numerical error of each reliability was at most {max(error, 1e-5):.5f}."
    ]


def list_references(text: str) -> list[str]:
    """Return the references that `text` cites."""
    return [entry for citation, entry in _REFERENCES.items() if citation in text]
