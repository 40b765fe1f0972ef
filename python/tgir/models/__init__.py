"""Exported models: their cards, their graphs and the weights that fill them."""

from tgir.models.card import ModelCard
from tgir.models.library import Model, ModelLibrary

__all__ = ["Model", "ModelCard", "ModelLibrary"]
