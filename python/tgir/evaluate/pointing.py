"""The pointing game, which measures phrase localisation.

Pictures go in, with phrases and the boxes of what each phrase names. A phrase is a hit if its
heatmap peaks inside one of its boxes. The share of hits comes out, beside those of baselines that
ignore the words.
"""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise, product
from pathlib import Path

from pydantic import BaseModel, ValidationError

from tgir.errors import InputError, explain
from tgir.localise.heatmap import Heatmap
from tgir.localise.localiser import Localiser, locate_together
from tgir.localise.text import TextEncoder
from tgir.models.library import ModelLibrary
from tgir.pictures.boxes import Box
from tgir.progress import Progress, ProgressCallback, silent
from tgir.recipe import Recipe
from tgir.runtimes import Networks, select_runtime


class Phrase(BaseModel):
    """A phrase about a picture, with the boxes of what it names.

    Attributes:
        image: The name of the picture's file.
        phrase: The words.
        boxes: The boxes (x0, y0, x1, y1), in pixels.
    """

    image: str
    phrase: str
    boxes: list[Box]

    def contains(self, x: float, y: float) -> bool:
        """Return whether a point, in pixels, is inside any of the boxes or on its edge."""
        return any(x0 <= x <= x1 and y0 <= y <= y1 for x0, y0, x1, y1 in self.boxes)

    def share_of(self, size: tuple[int, int]) -> float:
        """Return the share of a (width, height) picture that the union of the boxes covers.

        That is the chance that a random point is a hit.
        """

        def strips(axis: int) -> list[tuple[float, float]]:
            edges = {min(max(edge, 0), size[axis]) for box in self.boxes for edge in box[axis::2]}
            return list(pairwise(sorted(edges)))

        area = sum(
            (x1 - x0) * (y1 - y0)
            for (x0, x1), (y0, y1) in product(strips(0), strips(1))
            if self.contains((x0 + x1) / 2, (y0 + y1) / 2)
        )
        return area / (size[0] * size[1])


def read_phrases(folder: Path) -> dict[Path, list[Phrase]]:
    """Read the ground truth of the pointing game.

    Args:
        folder: The data set's folder. Each NAME_phrases.jsonl in it has a phrase on each line,
            about a picture in its subfolder NAME.

    Returns:
        Each picture's phrases, by the picture's path.

    Raises:
        InputError: A line is not valid, or there are no phrases.
    """
    phrases = defaultdict(list)
    for path in sorted(folder.glob("*_phrases.jsonl")):
        pictures = folder / path.name.removesuffix("_phrases.jsonl")
        for number, line in enumerate(path.read_bytes().splitlines(), 1):
            try:
                if line.strip():
                    phrase = Phrase.model_validate_json(line)
                    phrases[pictures / phrase.image].append(phrase)
            except ValidationError as error:
                raise InputError(f"Correct line {number} of {path}: {explain(error)}.") from error
    if not phrases:
        raise InputError(f"{folder} has no phrases. The pointing game needs NAME_phrases.jsonl.")
    return dict(phrases)


def pointing_game(
    recipes: Sequence[Recipe],
    phrases: Mapping[Path, Sequence[Phrase]],
    *,
    device: str = "auto",
    models: str | os.PathLike[str] | None = None,
    progress: ProgressCallback = silent,
) -> list[dict[str, float]]:
    """Score each recipe's localiser by how often its heatmap peaks inside a phrase's boxes.

    Localisers that have a backbone in common share its pass over each picture.

    Args:
        recipes: The recipes whose localisers are scored.
        phrases: Each picture's phrases, from `read_phrases`.
        device: Where the networks run: "auto", "cpu", "cuda" or "cuda:N".
        models: A folder of models. With one, nothing is downloaded.
        progress: A function that is told of each picture.

    Returns:
        For each recipe, the counts of `images` and `phrases`, and five percentages of the phrases.
        `pointing` is the localiser's hits. `centre`, `random` and `activation` are the hits of the
        picture's centre, of a random point, and of the peak of the backbone's summed channels.
        `unknown` is the phrases for which a trained localiser has no noun.

    Raises:
        InputError: A recipe has no localiser, or a phrase is empty.
        ImageError: A picture cannot be read.
        ModelError: A model cannot be fetched or run.
    """
    library, networks = ModelLibrary(models, progress), Networks(select_runtime(device))
    encoder_of = cache(TextEncoder)
    localisers = [Localiser.of_recipe(recipe, library, networks, encoder_of) for recipe in recipes]
    counts = [defaultdict[str, float](float) for _ in localisers]
    for done, (image, group) in enumerate(phrases.items(), 1):
        found = locate_together(localisers, image, [phrase.phrase for phrase in group])
        for localiser, count, (heatmaps, features) in zip(localisers, counts, found, strict=True):
            width, height = size = heatmaps[0].size
            strongest = Heatmap(features.sum(-1), size).peak
            for phrase, heatmap in zip(group, heatmaps, strict=True):
                count["pointing"] += phrase.contains(*heatmap.peak)
                count["centre"] += phrase.contains(width / 2, height / 2)
                count["random"] += phrase.share_of(size)
                count["activation"] += phrase.contains(*strongest)
                count["unknown"] += not localiser.knows(phrase.phrase)
        progress(Progress("Pointing", done, len(phrases)))
    total = sum(map(len, phrases.values()))
    sizes = {"images": len(phrases), "phrases": total}
    return [sizes | {key: 100 * hits / total for key, hits in count.items()} for count in counts]
