"""Finds a trained localiser, and the backbone that it was trained on."""

from tgir.errors import ModelError
from tgir.models.library import Model, ModelLibrary


def trained_models(library: ModelLibrary, folder: str, revision: str | None) -> tuple[Model, Model]:
    """Return the trained localiser in `folder`, and its backbone.

    If the backbone was fine-tuned, it is in the same folder, and the two are one model.

    Raises:
        ModelError: Either model is missing or has other weights than were pinned, or the folder
            holds a model of another kind.
    """
    model = library.model(folder, revision)
    if model.card.detector is None:
        raise ModelError(f"{model.home} is no trained localiser. Name a folder from `tgir train`.")
    if (backbone := model.card.detector.backbone) is None:
        return model, model
    return model, library.model(backbone.model, backbone.revision)
