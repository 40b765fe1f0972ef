"""Resolving a recipe: checking it against the models at hand, and pinning it to them."""

from tgir.describe.orientation import Probe
from tgir.describe.patches import canvases
from tgir.errors import InputError
from tgir.localise.trained import trained_models
from tgir.models.library import ModelLibrary
from tgir.recipe import Recipe


def resolve(recipe: Recipe, library: ModelLibrary) -> Recipe:
    """Check a recipe against its models' cards, and fill in their revisions and input sizes.

    A trained localiser replaces the localiser's networks, so those that nothing else uses are
    left out of the result. `upright` is turned off if the orientation probe is for other networks,
    or if a part has patches, whose places would turn with the picture.

    Raises:
        InputError: A model lacks a layer, an input size or a text encoder that the recipe needs.
    """
    models = {n.name: library.model(n.model, n.revision) for n in recipe.networks}
    sizes = {n.name: n.size or models[n.name].card.size for n in recipe.networks}

    def require(condition: object, fault: str) -> None:
        if not condition:
            raise InputError(f"The recipe {recipe.name!r} does not fit its models: {fault}.")

    for part in recipe.parts:
        model = models[part.network]
        for canvas in canvases(part, sizes[part.network]):
            fault = model.unfit_for(part.layer, canvas.side)
            require(not fault, str(fault))
        is_map = len(model.card.layers[part.layer]) > 1
        require(
            is_map == bool(part.pooling),
            f"the layer {part.layer} {'needs a' if is_map else 'takes no'} pooling",
        )

    readers = [recipe.part(recipe.text.part).network] if recipe.text else []
    if (localiser := recipe.localiser) and localiser.trained:
        detector, _ = trained_models(library, localiser.trained, localiser.revision)
        used = {user.network for user in (*recipe.parts, recipe.cells, recipe.regions) if user}
        for idle in {localiser.network, localiser.sharpener} - used:
            models.pop(str(idle), None)
        update = {
            "network": None,
            "sharpener": None,
            "contrast": False,
            "revision": detector.card.revision,
        }
        localiser = localiser.model_copy(update=update)
    elif localiser and localiser.network:
        readers.append(localiser.network)
    if regions := recipe.regions:
        readers.append(regions.network)
    for name in readers:
        require(models[name].card.text, f"{name} cannot read text. Use SigLIP 2")
    if regions:
        require(
            (model := models[regions.network]).has_graph("head"),
            f"{model.name} has no graph for regions. Run `tgir export` again, or --set regions=off",
        )

    if cells := recipe.cells:
        cells = cells.model_copy(update={"network": cells.network or recipe.networks[0].name})
    helpers = localiser.sharpener if localiser else None, cells.network if cells else None
    for name in [*readers, *filter(None, helpers)]:
        fault = models[name].unfit_for("tokens", sizes[name])
        require(not fault, str(fault))

    networks = tuple(
        n.model_copy(update={"revision": models[n.name].card.revision, "size": sizes[n.name]})
        for n in recipe.networks
        if n.name in models
    )
    recipe = recipe.model_copy(
        update={"networks": networks, "localiser": localiser, "cells": cells}
    )
    has_patches = any(part.levels > 1 or part.patches == "square" for part in recipe.parts)
    upright = recipe.upright and not has_patches and Probe.of(recipe) is not None
    return recipe.model_copy(update={"upright": upright})
