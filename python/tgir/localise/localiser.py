"""The open-vocabulary localiser: words to heatmaps, with no training."""

import os
from collections.abc import Sequence
from typing import Self

from scipy import ndimage

from tgir.arrays import Floats
from tgir.errors import InputError
from tgir.io.images import ImageSource, read_picture
from tgir.localise.heatmap import Heatmap, unit_range
from tgir.localise.text import TextEncoder, require_words
from tgir.models import ModelLibrary
from tgir.progress import ProgressCallback, silent
from tgir.recipe import Preset, load_preset
from tgir.runtimes import Network, select_runtime


class Localiser:
    def __init__(self, network: Network, text: TextEncoder, blur: float) -> None:
        self._network, self.text, self._blur = network, text, blur

    @classmethod
    def load(
        cls,
        preset: Preset = "default",
        *,
        device: str = "auto",
        models: str | os.PathLike[str] | None = None,
        progress: ProgressCallback = silent,
    ) -> Self:
        """The localiser of a preset. Its weights are fetched on first use."""
        recipe = load_preset(preset)
        if recipe.localiser is None:
            raise InputError(f"The preset {recipe.name!r} has no localiser. Use 'default'.")
        chosen = recipe.network(recipe.localiser.network)
        model = ModelLibrary(models, progress).model(chosen.model, chosen.revision)
        network = Network(model, select_runtime(device))
        return cls(network, TextEncoder(network), recipe.localiser.blur)

    def locate(self, image: ImageSource, text: str) -> Heatmap:
        return self.locate_many(image, [text])[0]

    def locate_many(self, image: ImageSource, texts: Sequence[str]) -> list[Heatmap]:
        """A heatmap for each phrase, from one pass over the picture."""
        if isinstance(texts, str) or not texts:
            raise InputError("locate_many takes a list of phrases. For one phrase, call locate.")
        phrases = [require_words(text) for text in texts]
        side = self._network.model.card.size
        picture = read_picture(image, enough=side)
        tokens = self._network.run("image", pixels=picture.squashed(side)[None])["tokens"]
        grids = self.heatmaps(tokens, self.text.encode(phrases)[None])[0]
        return [Heatmap(grid, picture.size) for grid in grids]

    def heatmaps(self, tokens: Floats, phrases: Floats) -> Floats:
        """(N, H, W, C) tokens and (N, P, D) text embeddings to (N, P, H, W) in [0, 1]."""
        cosines = self._network.run("localiser", tokens=tokens, phrases=phrases)["cosines"]
        return unit_range(ndimage.gaussian_filter(cosines, (0, 0, self._blur, self._blur)))
