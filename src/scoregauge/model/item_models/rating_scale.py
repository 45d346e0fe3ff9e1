"""The rating scale model (Andrich, 1978)."""

from scoregauge.model.item_models.partial_credit import PartialCreditModel


class RatingScaleModel(PartialCreditModel):
    """The PCM in which step k of item i is b_i + tau_k.

    Calibration estimates one set of thresholds tau for all items with the same category count.
    """

    name = "rsm"
    aliases = ("ratingscale", "andrich")
    shares_thresholds = True
