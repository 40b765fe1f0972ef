"""A recipe's networks, set up on a runtime."""

from tgir.describe.pinning import pin
from tgir.describe.pipeline import Guidance, NetworkInputs, Pipeline
from tgir.io.images import Picture
from tgir.localise.localiser import Localiser
from tgir.localise.text import TextEncoder
from tgir.models.library import ModelLibrary
from tgir.recipe import Recipe
from tgir.runtimes import Network, Runtime


class Describer:
    def __init__(self, recipe: Recipe, library: ModelLibrary, runtime: Runtime) -> None:
        self.recipe, self.device = pin(recipe, library), runtime.device
        networks = {n.name: Network(library.model(n.model), runtime) for n in recipe.networks}
        self._sides = {network.model.card.size for network in networks.values()}
        self.largest_side = max(self._sides)

        encoders = {name: TextEncoder(net) for name, net in networks.items() if net.model.card.text}
        self.text = encoders[recipe.part(recipe.text.part).network] if recipe.text else None
        self.localiser = guidance = None
        if settings := recipe.localiser:
            name = settings.network
            self.localiser = Localiser(networks[name], encoders[name], settings.blur)
            if recipe.uses_captions:
                guidance = Guidance(name, settings.blur, encoders[name].encode)
        self.pipeline = Pipeline(self.device, networks, recipe.parts, guidance)

    def prepare(self, picture: Picture) -> NetworkInputs:
        return {side: self.device.staged(picture.squashed(side)) for side in self._sides}
