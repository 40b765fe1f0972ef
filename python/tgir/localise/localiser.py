"""The open-vocabulary localiser: words to heatmaps, with no training."""

import os
from collections.abc import Sequence
from typing import Self

import numpy as np

from tgir.arrays import Floats, Pixels
from tgir.errors import InputError, NonFiniteError
from tgir.io.images import ImageSource, read_picture
from tgir.localise.grids import heatmap_grids
from tgir.localise.heatmap import Heatmap
from tgir.localise.text import TextEncoder, require_words
from tgir.models.library import ModelLibrary
from tgir.progress import ProgressCallback, silent
from tgir.recipe import Preset, load_preset
from tgir.runtimes import Network, select_runtime
from tgir.runtimes.base import require_finite
from tgir.runtimes.device import LONGEST_OTHER_AXIS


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
        pixels, embeddings = picture.squashed(side), self.text.encode(phrases)
        try:
            grids = self._grids(pixels, embeddings)
        except NonFiniteError:
            self._network.widen()
            grids = self._grids(pixels, embeddings)
        return [Heatmap(grid, picture.size) for grid in grids]

    def _grids(self, pixels: Pixels, phrases: Floats) -> Floats:
        network, grids = self._network, {}
        with network.device.job("locating") as job:
            layers = network.runner("image").enqueue(job, pixels=job.upload(pixels[None]))
            for start in range(0, len(phrases), LONGEST_OTHER_AXIS):
                some = job.upload(phrases[None, start : start + LONGEST_OTHER_AXIS])
                grids[f"heatmap {start}"] = heatmap_grids(
                    job, network, layers["tokens"], some, self._blur
                )
            fetch = job.finish(grids)
        return np.concatenate(list(require_finite(fetch(), network.model.name).values()))
