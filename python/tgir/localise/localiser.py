"""Words to heatmaps, by an image-text model or by a trained detector of nouns."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from tgir.arrays import Array
from tgir.errors import InputError
from tgir.forks import guarded
from tgir.localise.grids import Guidance
from tgir.localise.heatmap import Heatmap
from tgir.localise.nouns import NounEncoder
from tgir.localise.sharpening import Sharpener
from tgir.localise.text import TextEncoder, require_words
from tgir.localise.trained import trained_models
from tgir.models.card import VOCABULARY
from tgir.models.library import ModelLibrary
from tgir.pictures.images import ImageSource, Picture, read_picture
from tgir.presets import Preset, load_preset
from tgir.progress import ProgressCallback, silent
from tgir.recipe import Recipe
from tgir.runtimes import Network, Networks, select_runtime
from tgir.runtimes.base import require_finite, retrying_in_float32
from tgir.runtimes.device import LONGEST_OTHER_AXIS

PathLike = str | os.PathLike[str]
# For SigLIP 2, the hottest token's lead over common things.
LEAST_CONTRAST = 0.07


class Localiser:
    def __init__(self, guidance: Guidance, text: TextEncoder | NounEncoder) -> None:
        self.guidance, self.text = guidance, text

    @classmethod
    def load(
        cls,
        preset: Preset = "default",
        *,
        trained: PathLike | None = None,
        device: str = "auto",
        models: PathLike | None = None,
        progress: ProgressCallback = silent,
    ) -> Self:
        """A preset's localiser, or the one that `tgir train` wrote to the folder `trained`."""
        recipe = load_preset(preset, {"localiser.trained": trained} if trained else {})
        return cls.of_recipe(
            recipe, ModelLibrary(models, progress), Networks(select_runtime(device))
        )

    @classmethod
    def of_recipe(
        cls,
        recipe: Recipe,
        library: ModelLibrary,
        networks: Networks,
        encoder_of: Callable[[Network], TextEncoder] = TextEncoder,
    ) -> Self:
        if (settings := recipe.localiser) is None:
            raise InputError(f"The preset {recipe.name!r} has no localiser. Use 'default'.")
        if settings.trained:
            model, base = trained_models(library, settings.trained, settings.revision)
            assert model.card.detector
            layer, head = model.card.detector.layer, networks.get(model, "backbone")
            backbone, nouns = networks.get(base, "backbone", layer, head.canvas), NounEncoder(model)
            return cls(Guidance(backbone, layer, head, settings.blur, nouns.encode), nouns)

        def network(name: str) -> Network:
            chosen = recipe.network(name)
            return networks.get(library.model(chosen.model, chosen.revision), name, "tokens")

        reader = network(str(settings.network))
        text = encoder_of(reader)
        encode = text.encode_in_contrast if settings.contrast else text.encode
        sharpener = Sharpener(network(settings.sharpener)) if settings.sharpener else None
        least = LEAST_CONTRAST if settings.contrast else -math.inf
        return cls(
            Guidance(reader, "tokens", reader, settings.blur, encode, sharpener, least), text
        )

    def knows(self, text: str) -> bool:
        """False if a trained localiser has no noun for any of the words."""
        return not isinstance(self.text, NounEncoder) or self.text.knows(require_words(text))

    def require_known(self, text: str) -> None:
        if not self.knows(text):
            raise InputError(
                f"The trained localiser knows no word of {text!r:.80}. Use one of the nouns in "
                f"its {VOCABULARY}, or train it with --word-vectors."
            )

    def locate(self, image: ImageSource, text: str) -> Heatmap:
        return self.locate_many(image, [text])[0]

    def locate_many(self, image: ImageSource, texts: Sequence[str]) -> list[Heatmap]:
        """A heatmap for each phrase, from one pass over the picture."""
        if isinstance(texts, str) or not texts:
            raise InputError("locate_many takes a list of phrases. For one phrase, call locate.")
        for text in texts:
            self.require_known(text)
        ((heatmaps, _),) = locate_together([self], image, texts)
        return heatmaps


@guarded()
def locate_together(
    localisers: Sequence[Localiser], image: ImageSource, texts: Sequence[str]
) -> list[tuple[list[Heatmap], Array]]:
    """Each localiser's heatmaps, and its backbone's (H, W, C) map. A shared backbone runs once."""
    phrases = [require_words(text) for text in texts]
    guides = [localiser.guidance for localiser in localisers]
    picture = read_picture(image, enough=max(n.canvas.side for g in guides for n in g.networks))
    return retrying_in_float32(lambda: _look(guides, picture, phrases), guides)


def _look(
    guides: Sequence[Guidance], picture: Picture, phrases: Sequence[str]
) -> list[tuple[list[Heatmap], Array]]:
    encoded = [guide.encode(phrases) for guide in guides]
    starts, results = range(0, len(phrases), LONGEST_OTHER_AXIS), {}
    with guides[0].backbone.device.job("locating") as job:
        layers = {
            network: network.runner("image").enqueue(
                job, pixels=job.upload(picture.on_canvas(network.canvas)[None])
            )
            for network in dict.fromkeys(n for guide in guides for n in guide.networks)
        }
        for at, guide in enumerate(guides):
            results[f"map {at}"] = layers[guide.backbone][guide.layer]
            for start in starts:
                some = job.upload(encoded[at][None, start : start + LONGEST_OTHER_AXIS])
                heat = results[f"heat {at} {start}"] = guide.heat(job, layers, some)
                results[f"heatmap {at} {start}"] = guide.smoothed(job, layers, heat)
        fetch = job.finish(results)
    found = require_finite(fetch(), "The localiser")

    def heatmaps(at: int) -> list[Heatmap]:
        grids = np.concatenate([found[f"heatmap {at} {start}"] for start in starts])
        peaks = np.concatenate([found[f"heat {at} {start}"][0].max((1, 2)) for start in starts])
        are_found = (peaks >= guides[at].least_heat).tolist()
        return [Heatmap(g, picture.size, f) for g, f in zip(grids, are_found, strict=True)]

    return [(heatmaps(at), found[f"map {at}"][0]) for at in range(len(guides))]
