"""From a batch's captions to its heatmaps, and to the columns that give their guidance weight."""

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
    """Whether this change of a caption changes its picture's vectors."""

    def guiding(caption: str) -> list[str]:
        if not caption.strip():
            return []
        return grounding.sentences(caption) if recipe.grounds_captions else [caption]

    return before != after and recipe.uses_captions and guiding(before) != guiding(after)


@dataclass(frozen=True)
class CaptionGuide:
    """Its methods take the captions that are not empty, whose pictures come first in the batch."""

    guidance: Guidance
    grounder: grounding.Grounder | None = None

    def upload(self, job: Job, captions: Sequence[str]) -> list[DeviceArray]:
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
        """The heatmaps, and what `columns` needs fetched."""
        phrases, results = uploaded[-1], {}
        if self.grounder:
            embedding = layers[self.guidance.backbone][grounding.LAYER][: len(phrases)]
            phrases, results[GROUNDING] = self.grounder.choose(job, embedding, *uploaded)
        return self.guidance.grids(job, layers, phrases), results

    def columns(self, cosines: Array | None, captions: Sequence[str], pictures: int) -> Columns:
        if not self.grounder:
            return {}
        columns: Columns = {
            GROUNDING: np.zeros((pictures, 1), np.float16),
            SENTENCE: np.zeros((pictures, 1), np.int64),
        }
        if cosines is not None:
            best = zip(captions, cosines[:, 0].argmax(1), strict=True)
            chosen = [grounding.sentences(caption)[at] for caption, at in best]
            columns[GROUNDING][: len(captions)] = cosines.max(2)
            columns[SENTENCE][: len(captions), 0] = grounding.fingerprints(chosen)
        return columns

    def use_float32(self) -> None:
        self.guidance.use_float32()
        if self.grounder:
            self.grounder.step.use_float32()
