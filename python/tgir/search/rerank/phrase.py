"""Re-ranking by the words that come with a picture, to favour the pictures that show them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tgir.recipe import Recipe, TextSettings
from tgir.search.candidates import Candidates
from tgir.search.embeddings import EMBEDDINGS
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.stages import Reranker


@dataclass(frozen=True)
class PhraseScore(Reranker):
    """The stage that adds the words' cosine with each picture's image-text embedding."""

    settings: TextSettings
    derivations, is_optional = (EMBEDDINGS,), False

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        """Return the stage, or None if the recipe has no image-text model."""
        return cls(recipe.text) if recipe.text else None

    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        """Add the weighted cosines, if the query has both a picture and words."""
        if query.picture is None or query.embedding is None:
            return found
        cosines = gallery.vectors(EMBEDDINGS.name).cosines(query.embedding, np.arange(len(gallery)))
        return found.with_evidence(cosines, self.settings.phrase_weight)
