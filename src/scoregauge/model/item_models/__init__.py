"""Item response models: the base class, one file per model, and the registry."""

from scoregauge.model.item_models.base import (
    MIN_PROBABILITY,
    ItemModel,
    ItemParameters,
    Parameter,
    compute_logistic_pair,
)
from scoregauge.model.item_models.registry import ITEM_MODELS, get_item_model

__all__ = [
    "ITEM_MODELS",
    "MIN_PROBABILITY",
    "ItemModel",
    "ItemParameters",
    "Parameter",
    "compute_logistic_pair",
    "get_item_model",
]
