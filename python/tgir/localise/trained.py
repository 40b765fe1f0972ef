"""Finding a trained localiser, and the backbone that it was trained on."""

from tgir.errors import ModelError
from tgir.models.library import Model, ModelLibrary


def trained_models(library: ModelLibrary, folder: str, revision: str | None) -> tuple[Model, Model]:
    """The localiser and its backbone, which are one model if that was fine-tuned."""
    model = library.model(folder, revision)
    if model.card.detector is None:
        raise ModelError(f"{model.home} is no trained localiser. Name a folder from `tgir train`.")
    if (backbone := model.card.detector.backbone) is None:
        return model, model
    return model, library.model(backbone.model, backbone.revision)
