"""The item models that item tables and `calibrate` accept by name."""

from scoregauge.core.errors import InputError, format_unknown_value_message
from scoregauge.model.item_models.base import ItemModel
from scoregauge.model.item_models.graded import GradedResponseModel
from scoregauge.model.item_models.logistic import (
    FourParameterLogisticModel,
    OneParameterLogisticModel,
    RaschModel,
    ThreeParameterLogisticModel,
    TwoParameterLogisticModel,
)
from scoregauge.model.item_models.nominal import NominalResponseModel
from scoregauge.model.item_models.normal_ogive import NormalOgiveModel
from scoregauge.model.item_models.partial_credit import (
    GeneralizedPartialCreditModel,
    PartialCreditModel,
)
from scoregauge.model.item_models.rating_scale import RatingScaleModel
from scoregauge.model.item_models.sequential import SequentialModel

_BUILT_IN_MODELS = (
    RaschModel(),
    OneParameterLogisticModel(),
    TwoParameterLogisticModel(),
    ThreeParameterLogisticModel(),
    FourParameterLogisticModel(),
    NormalOgiveModel(),
    GradedResponseModel(),
    GeneralizedPartialCreditModel(),
    PartialCreditModel(),
    RatingScaleModel(),
    SequentialModel(),
    NominalResponseModel(),
)
ITEM_MODELS: dict[str, ItemModel] = {model.name: model for model in _BUILT_IN_MODELS}


def register_item_model(model: ItemModel) -> None:
    """Add `model` to `ITEM_MODELS`, replacing any user model of the same name."""
    if not model.name.isalnum() or model.name != model.name.lower():
        raise InputError(
            f"An item model's name must be lowercase letters and digits; got {model.name!r}."
        )
    if any(model.name in (each.name, *each.aliases) for each in _BUILT_IN_MODELS):
        raise InputError(f"The item model name {model.name!r} is built in. Choose another name.")
    ITEM_MODELS[model.name] = model


def get_item_model(model: str | ItemModel | type[ItemModel]) -> ItemModel:
    """Return the model with this name or alias, in any letter case. An instance is returned."""
    if isinstance(model, ItemModel):
        return model
    if isinstance(model, type) and issubclass(model, ItemModel):
        return model()
    name = str(model).strip().lower()
    for candidate in ITEM_MODELS.values():
        if name == candidate.name or name in candidate.aliases:
            return candidate
    raise InputError(format_unknown_value_message("model", model, ITEM_MODELS))
