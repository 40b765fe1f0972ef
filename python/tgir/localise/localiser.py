"""Phrase localisation: a picture and some words go in, and a heatmap comes out.

The open-vocabulary localiser compares a phrase's embedding with each patch token of an image-text
model, as MaskCLIP does. A trained localiser adds up the class activation maps of the phrase's
nouns, which `tgir train` has learnt from captions.
"""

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
# A thing counts as found if some token's cosine with its phrase is this much above that token's
# mean cosine with common things. The value suits SigLIP 2.
LEAST_CONTRAST = 0.07


class Localiser:
    """Finds where in a picture a phrase applies. Make one with `Localiser.load`.

    Attributes:
        guidance: The networks that make the heatmaps.
        text: The encoder that turns phrases into those networks' input.
    """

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
        """Return a preset's localiser, or one that `tgir train` has written.

        The networks are loaded, and downloaded if need be, when they are first used.

        Args:
            preset: A preset's name, the path of a recipe's TOML file, or a `Recipe`.
            trained: A folder from `tgir train`, to use in place of the preset's localiser.
            device: Where the networks run: "auto", "cpu", "cuda" or "cuda:N".
            models: A folder of models. With one, nothing is downloaded.
            progress: A function that is told how downloads are going.

        Returns:
            The localiser.

        Raises:
            InputError: The preset cannot be read, or has no localiser.
            ModelError: A model cannot be found, or `trained` holds no trained localiser.
            DeviceError: The device that was asked for cannot be used.
        """
        recipe = load_preset(preset, {"localiser.trained": trained} if trained else {})
        library, networks = ModelLibrary(models, progress), Networks(select_runtime(device))
        return cls.of_recipe(recipe, library, networks)

    @classmethod
    def of_recipe(
        cls,
        recipe: Recipe,
        library: ModelLibrary,
        networks: Networks,
        encoder_of: Callable[[Network], TextEncoder] = TextEncoder,
    ) -> Self:
        """Return a recipe's localiser, built on networks that the caller may share with others.

        Args:
            recipe: The recipe, whose `localiser` table is used.
            library: Where the models are found.
            networks: The networks already set up on the runtime, to which any others are added.
            encoder_of: The function that gives an image-text network its text encoder.

        Returns:
            The localiser.

        Raises:
            InputError: The recipe has no localiser.
            ModelError: A model cannot be found, or is of the wrong kind.
        """
        if (settings := recipe.localiser) is None:
            raise InputError(f"The preset {recipe.name!r} has no localiser. Use 'default'.")
        if settings.trained:
            model, base = trained_models(library, settings.trained, settings.revision)
            assert model.card.detector
            layer, head = model.card.detector.layer, networks.get(model, "backbone")
            backbone, nouns = networks.get(base, "backbone", layer, head.canvas), NounEncoder(model)
            guidance = Guidance(backbone, layer, head, blur=settings.blur, encode=nouns.encode)
            return cls(guidance, nouns)

        def network(name: str) -> Network:
            chosen = recipe.network(name)
            return networks.get(library.model(chosen.model, chosen.revision), name, "tokens")

        image_text = network(str(settings.network))
        text = encoder_of(image_text)
        guidance = Guidance(
            backbone=image_text,
            layer="tokens",
            head=image_text,
            blur=settings.blur,
            encode=text.encode_in_contrast if settings.contrast else text.encode,
            sharpener=Sharpener(network(settings.sharpener)) if settings.sharpener else None,
            least_heat=LEAST_CONTRAST if settings.contrast else -math.inf,
        )
        return cls(guidance, text)

    def knows(self, text: str) -> bool:
        """Return whether this localiser can point at anything that a text names.

        Args:
            text: A phrase.

        Returns:
            False if the localiser is a trained one that has no noun for any of the words. An
            open-vocabulary localiser knows every text.

        Raises:
            InputError: A trained localiser was given an empty or overlong text.
        """
        return not isinstance(self.text, NounEncoder) or self.text.knows(require_words(text))

    def require_known(self, text: str) -> None:
        """Refuse a text that this localiser cannot point at.

        Args:
            text: A phrase.

        Raises:
            InputError: The localiser is a trained one, and knows none of the words.
        """
        if not self.knows(text):
            raise InputError(
                f"The trained localiser knows no word of {text!r:.80}. Use one of the nouns in "
                f"its {VOCABULARY}, or train it with --word-vectors."
            )

    def locate(self, image: ImageSource, text: str) -> Heatmap:
        """Find where in a picture a phrase applies.

        Args:
            image: The picture, in any form that `tgir.read_picture` takes.
            text: The thing to find, such as "the crane".

        Returns:
            The phrase's heatmap over the upright picture.

        Raises:
            InputError: The text is empty or too long, or a trained localiser knows none of its
                words.
            ImageError: The picture cannot be read.
            ModelError: A model cannot be fetched or run.
        """
        return self.locate_many(image, [text])[0]

    def locate_many(self, image: ImageSource, texts: Sequence[str]) -> list[Heatmap]:
        """Find where each of several phrases applies, with one pass over the picture.

        Args:
            image: The picture, in any form that `tgir.read_picture` takes.
            texts: A list of one or more phrases.

        Returns:
            A heatmap for each phrase, in their order.

        Raises:
            InputError: `texts` is one string or is empty, or `locate` would refuse a phrase.
            ImageError: The picture cannot be read.
            ModelError: A model cannot be fetched or run.
        """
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
    """Run several localisers on one picture. A backbone that they share runs only once.

    Returns:
        For each localiser, a heatmap for each text, and its backbone's feature map, shaped (rows,
        columns, channels).
    """
    phrases = [require_words(text) for text in texts]
    guides = [localiser.guidance for localiser in localisers]
    picture = read_picture(image, enough=max(n.canvas.side for g in guides for n in g.networks))
    return retrying_in_float32(lambda: _run_localisers(guides, picture, phrases), guides)


def _run_localisers(
    guides: Sequence[Guidance], picture: Picture, phrases: Sequence[str]
) -> list[tuple[list[Heatmap], Array]]:
    """Do the work of `locate_together` on a decoded picture, in one job on the device."""
    encoded = [guide.encode(phrases) for guide in guides]
    # A runner takes only so many phrases at once.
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
        return [
            Heatmap(grid, picture.size, found=bool(peak >= guides[at].least_heat))
            for grid, peak in zip(grids, peaks, strict=True)
        ]

    return [(heatmaps(at), found[f"map {at}"][0]) for at in range(len(guides))]
