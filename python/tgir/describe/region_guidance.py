"""Caption guidance from a picture's regions, which needs no pixels.

A picture's embedding, its regions and its caption go in. The caption's cosines with the regions are
a heatmap, and the embedding is moved towards the regions that are hot. As all of that is stored, a
new caption costs only the text network.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import scipy

from tgir.arrays import Array, Floats, unit_length
from tgir.describe.captions import grounding_columns
from tgir.describe.columns import Columns, guided_column
from tgir.describe.regions import StoredRegions
from tgir.localise import grounding

if TYPE_CHECKING:
    from tgir.recipe import Part

SHARPNESS = 50
"""The inverse temperature of the softmax over regions. Stored vectors depend on it."""


@dataclass(frozen=True)
class RegionGuide:
    """A maker of the columns that depend on a caption, in two steps: `encode`, then `columns`.

    Attributes:
        part: The part that holds the image-text embedding, and has a `beta`.
        embed: The function that turns texts into unit embeddings, shaped (texts, width).
        is_grounded: Whether only the sentence that best suits the picture guides it.
    """

    part: Part
    embed: Callable[[Sequence[str]], Floats]
    is_grounded: bool

    def encode(self, captions: Sequence[str]) -> Floats | None:
        """Embed the captions that are not empty, as (captions, sentences, width), if any are."""
        if not (texts := list(filter(str.strip, captions))):
            return None
        sentences = [
            s for t in texts for s in (grounding.sentences(t) if self.is_grounded else [t])
        ]
        return self.embed(sentences).reshape(len(texts), len(sentences) // len(texts), -1)

    def columns(
        self, column: Callable[[str], Array], captions: Sequence[str], encoded: Floats | None
    ) -> Columns:
        """Guide some pictures by their captions.

        Args:
            column: A function from a column's name to the pictures' rows of it.
            captions: A caption for each picture, which may be empty.
            encoded: What `encode` returned for them.
        """
        guided, cosines = column(self.part.name).copy(), None
        if encoded is not None:
            rows = [at for at, caption in enumerate(captions) if caption.strip()]
            embeddings = guided[rows].astype(np.float32)
            cosines = np.einsum("nsc,nc->ns", encoded, embeddings)
            chosen = encoded[np.arange(len(rows)), cosines.argmax(1)]
            residuals = StoredRegions.read(lambda name: column(name)[rows]).residuals()
            heat = scipy.special.softmax(SHARPNESS * np.einsum("nrc,nc->nr", residuals, chosen), 1)
            # The residuals add up to nothing, so a caption that points nowhere moves nothing.
            pull = np.einsum("nr,nrc->nc", heat, residuals)
            guided[rows] = unit_length(embeddings + self.part.beta * pull)
        recorded = grounding_columns(cosines, captions) if self.is_grounded else {}
        return {guided_column(self.part): guided, **recorded}
