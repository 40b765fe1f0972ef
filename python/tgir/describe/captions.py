"""Caption guidance: the heatmaps that tell pooling where a picture's caption points.

A batch's captions and feature maps go in, and a heatmap for each captioned picture comes out. If
the recipe grounds its captions, only the sentence that best matches the picture makes the heatmap,
and two more columns record which sentence that was and how well it matched.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tgir.arrays import Array, DeviceArray
from tgir.describe.columns import GROUNDING, SENTENCE, Columns
from tgir.localise import grounding
from tgir.localise.grids import Guidance, Layers
from tgir.runtimes.device import Job

if TYPE_CHECKING:
    from tgir.recipe import Recipe


def changes_guidance(recipe: Recipe, before: str, after: str) -> bool:
    """Return whether changing a caption from `before` to `after` changes its picture's vectors."""

    def guiding(caption: str) -> list[str]:
        if not caption.strip():
            return []
        return grounding.sentences(caption) if recipe.grounds_captions else [caption]

    return before != after and recipe.uses_captions and guiding(before) != guiding(after)


def grounding_columns(cosines: Array | None, captions: Sequence[str]) -> Columns:
    """Return the columns that record which sentence guides each picture, and how well it suits.

    Args:
        cosines: For the captions that are not empty, each sentence's cosine with its picture,
            shaped (captions, sentences). None if all are empty.
        captions: A caption for each picture. An empty one gets rows of zero.
    """
    columns: Columns = {
        GROUNDING: np.zeros((len(captions), 1), np.float16),
        SENTENCE: np.zeros((len(captions), 1), np.int64),
    }
    if cosines is not None:
        rows = [at for at, caption in enumerate(captions) if caption.strip()]
        best = zip(rows, cosines.argmax(1), strict=True)
        chosen = [grounding.sentences(captions[row])[at] for row, at in best]
        columns[GROUNDING][rows, 0] = cosines.max(1)
        columns[SENTENCE][rows, 0] = grounding.fingerprints(chosen)
    return columns


@dataclass(frozen=True)
class CaptionGuide:
    """Makes a batch's heatmaps from its captions, in three steps: `upload`, `queue`, `columns`.

    Only the captions that are not empty are uploaded. Their pictures come first in the batch.

    Attributes:
        guidance: The localiser's networks.
        grounder: What chooses one sentence of each caption. Without it, the whole caption guides.
    """

    guidance: Guidance
    grounder: grounding.Grounder | None = None

    def upload(self, job: Job, captions: Sequence[str]) -> list[DeviceArray]:
        """Encode the captions, and copy the vectors to the device for `queue`.

        Returns:
            One array of the localiser's phrases, shaped (captions, 1, width). With a grounder, two
            arrays shaped (captions, sentences, width): the sentences' embeddings, which are
            compared with the picture's, and then the same sentences as the localiser's phrases.
        """
        if not self.grounder:
            return [job.upload(self.guidance.encode(captions)[:, None])]
        texts = [sentence for caption in captions for sentence in grounding.sentences(caption)]
        return [
            job.upload(encode(texts).reshape(len(captions), grounding.SENTENCES, -1))
            for encode in (self.grounder.encode, self.guidance.encode)
        ]

    def queue(
        self, job: Job, layers: Layers, uploaded: Sequence[DeviceArray]
    ) -> tuple[DeviceArray, dict[str, DeviceArray]]:
        """Queue the work that turns the result of `upload` into heatmaps.

        Returns:
            The heatmaps, shaped (captions, height, width), and the arrays that must be fetched from
            the device for `columns`.
        """
        phrases, results = uploaded[-1], {}
        if self.grounder:
            embedding = layers[self.guidance.backbone][grounding.LAYER][: len(phrases)]
            phrases, results[GROUNDING] = self.grounder.choose(job, embedding, *uploaded)
        return self.guidance.grids(job, layers, phrases), results

    def columns(self, cosines: Array | None, captions: Sequence[str]) -> Columns:
        """Return the columns that record each picture's chosen sentence, if there is a grounder.

        Args:
            cosines: What `queue` gave to fetch, or None if the batch has no caption.
            captions: A caption for each picture of the batch, which may be empty.
        """
        if not self.grounder:
            return {}
        return grounding_columns(None if cosines is None else cosines[:, 0], captions)

    def use_float32(self) -> None:
        """Run the localiser and the grounder in float32 from now on, after an overflow."""
        self.guidance.use_float32()
        if self.grounder:
            self.grounder.step.use_float32()
