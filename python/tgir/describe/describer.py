"""The one path from pixels to stored columns, for gallery pictures and queries alike."""

from collections.abc import Mapping, Sequence

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Pixels, unit_length
from tgir.describe.pinning import pin
from tgir.io.images import Picture
from tgir.localise import Localiser
from tgir.localise.heatmap import resized
from tgir.localise.text import TextEncoder
from tgir.models import ModelLibrary
from tgir.recipe import Part, Recipe
from tgir.runtimes import Network, Runtime
from tgir.stopwatch import Stopwatch

NetworkInputs = Mapping[int, Pixels]
"""One picture at each input size."""
Columns = dict[str, Array]
"""(N, C) float16 unit vectors, by column name."""


class Describer:
    def __init__(self, recipe: Recipe, library: ModelLibrary, runtime: Runtime) -> None:
        self.recipe = pin(recipe, library)
        self._networks = {n.name: Network(library.model(n.model), runtime) for n in recipe.networks}
        self._sides = {name: net.model.card.size for name, net in self._networks.items()}
        self.batch_size = runtime.batch_size
        self.largest_side = max(self._sides.values())

        encoders = {
            name: TextEncoder(net) for name, net in self._networks.items() if net.model.card.text
        }
        self.text = encoders[recipe.part(recipe.text.part).network] if recipe.text else None
        self.localiser = None
        if settings := recipe.localiser:
            name = settings.network
            self.localiser = Localiser(self._networks[name], encoders[name], settings.blur)

    def prepare(self, picture: Picture) -> NetworkInputs:
        return {side: picture.squashed(side) for side in set(self._sides.values())}

    def describe(
        self,
        pictures: Sequence[NetworkInputs],
        captions: Sequence[str],
        stopwatch: Stopwatch | None = None,
    ) -> Columns:
        """Each row depends on its own picture and caption alone. A caption may be empty."""
        stopwatch = stopwatch or Stopwatch()
        layers = {}
        for name, network in self._networks.items():
            with stopwatch.timing(name):
                pixels = np.stack([picture[self._sides[name]] for picture in pictures])
                layers[name] = network.run("image", pixels=pixels)
        heatmaps = self._heatmaps(layers, captions, stopwatch)

        columns = {}
        with stopwatch.timing("pool"):
            for part in self.recipe.parts:
                features = layers[part.network][part.layer]
                columns[part.name] = _pooled(features, part, None)
                if part.guided_column:
                    columns[part.guided_column] = _pooled(features, part, heatmaps)
            return {name: column.astype(np.float16) for name, column in columns.items()}

    def _heatmaps(
        self,
        layers: Mapping[str, Mapping[str, Array]],
        captions: Sequence[str],
        stopwatch: Stopwatch,
    ) -> Floats | None:
        captioned = [at for at, caption in enumerate(captions) if caption.strip()]
        if not (
            captioned and self.recipe.uses_captions and self.localiser and self.recipe.localiser
        ):
            return None
        with stopwatch.timing("text"):
            phrases = self.localiser.text.encode([captions[at] for at in captioned])
        with stopwatch.timing("localiser"):
            tokens = layers[self.recipe.localiser.network]["tokens"]
            heatmaps = np.zeros(tokens.shape[:3], np.float32)
            heatmaps[captioned] = self.localiser.heatmaps(tokens[captioned], phrases[:, None])[:, 0]
        return heatmaps


def _pooled(features: Array, part: Part, heatmaps: Floats | None) -> Floats:
    """`features` is (N, C) if the part has no pooling, and (N, H, W, C) if it has."""
    if part.pooling is None:
        return unit_length(features)
    _, height, width, _ = features.shape
    if heatmaps is not None and heatmaps.shape[1:] != (height, width):
        heatmaps = np.stack([resized(heatmap, (width, height)) for heatmap in heatmaps])
    maps = features.transpose(0, 3, 1, 2)  # a view: the kernel reads tokens where they lie
    return ops.pool(maps, part.pooling, heatmaps, part.beta, p=part.p, sigma=part.sigma)
