"""A recipe's networks, set up on a runtime."""

from functools import cache

from tgir.describe.parts import PartMaker, part_maker
from tgir.describe.patches import canvases
from tgir.describe.pinning import pin
from tgir.describe.pipeline import NetworkInputs, Pipeline
from tgir.io.images import Picture
from tgir.localise.localiser import Localiser
from tgir.localise.text import TextEncoder
from tgir.models.library import ModelLibrary
from tgir.recipe import Part, Recipe
from tgir.runtimes import Networks, Runtime


class Describer:
    def __init__(self, recipe: Recipe, library: ModelLibrary, runtime: Runtime) -> None:
        self.recipe = recipe = pin(recipe, library)
        self.device, networks, encoder_of = runtime.device, Networks(runtime), cache(TextEncoder)

        def maker(part: Part) -> PartMaker:
            chosen = recipe.network(part.network)
            model = library.model(chosen.model)
            levels = canvases(part, chosen.size or model.card.size)
            return part_maker(
                part, [networks.get(model, chosen.name, part.layer, c) for c in levels]
            )

        makers = {part.name: maker(part) for part in recipe.parts}
        self.text = encoder_of(makers[recipe.text.part].networks[0]) if recipe.text else None
        self.localiser = guidance = None
        if recipe.localiser:
            self.localiser = Localiser.of_recipe(recipe, library, networks, encoder_of)
            guidance = self.localiser.guidance if recipe.uses_captions else None
        self.pipeline = Pipeline(self.device, list(makers.values()), guidance)
        self.largest_side = max(canvas.side for canvas in self.pipeline.canvases)

    def prepare(self, picture: Picture) -> NetworkInputs:
        pixels = {c: self.device.staged(picture.on_canvas(c)) for c in self.pipeline.canvases}
        return NetworkInputs(pixels, picture.size)
