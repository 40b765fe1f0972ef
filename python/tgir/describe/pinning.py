"""Tying a recipe to the models at hand."""

from tgir.errors import InputError
from tgir.models.library import ModelLibrary
from tgir.recipe import Recipe


def pin(recipe: Recipe, library: ModelLibrary) -> Recipe:
    """Check the recipe against its models' cards, and fill in their revisions and input sizes."""
    cards = {n.name: library.model(n.model, n.revision).card for n in recipe.networks}

    def require(condition: object, fault: str) -> None:
        if not condition:
            raise InputError(f"The recipe {recipe.name!r} does not fit its models: {fault}.")

    for network in recipe.networks:
        size = cards[network.name].size
        require(
            network.size in (None, size),
            f"{network.model} takes {size} px, not {network.size}. Use `tgir export --size`",
        )
    for part in recipe.parts:
        layers = cards[part.network].layers
        require(part.layer in layers, f"{part.network} has only the layers {', '.join(layers)}")
        is_map = len(layers[part.layer]) > 1
        require(
            is_map == bool(part.pooling),
            f"the layer {part.layer} {'needs a' if is_map else 'takes no'} pooling",
        )
    for reader in (recipe.localiser, recipe.text and recipe.part(recipe.text.part)):
        if reader:
            require(cards[reader.network].text, f"{reader.network} cannot read text. Use SigLIP 2")

    networks = tuple(
        n.model_copy(update={"revision": cards[n.name].revision, "size": cards[n.name].size})
        for n in recipe.networks
    )
    return recipe.model_copy(update={"networks": networks})
