"""Re-ranking by captions: pictures whose captions are like the query's move up."""

from typing import Self

import numpy as np

from tgir.recipe import Recipe
from tgir.search import parameters
from tgir.search.candidates import Candidates
from tgir.search.captions import caption_reliability, caption_similarities, similar_caption_verdict
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import DESCRIPTORS
from tgir.search.gallery.graph import KnnGraph
from tgir.search.stages import Reranker


class CaptionGuidance(Reranker):
    """The stage that adds caption similarity, as far as the collection's captions are reliable.

    A query with no caption of its own borrows that of its best hit, as far as that is verified.
    """

    def __init__(self, weight: float, graph: KnnGraph) -> None:
        self._weight, self.derivations = weight, (DESCRIPTORS, graph)

    @classmethod
    def of(cls, recipe: Recipe) -> Self | None:
        """Return the stage, or None if the recipe has no `captions` table."""
        return cls(recipe.captions.weight, KnnGraph.of(recipe)) if recipe.captions else None

    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        """Add a gain for each picture whose caption is like the query's own or borrowed one."""
        lookup = query.lookup
        if lookup.reading is None or query.asked.using == "picture" or lookup.text is not None:
            return found
        source, share = (int(query.own[0]), 1.0) if lookup.is_captioned else _lender(found)
        if not (share and (similarities := caption_similarities(gallery, query, source)).any()):
            return found
        reliability = caption_reliability(lookup, gallery)
        found = found.with_evidence(similarities, self._weight * reliability * share)
        if lookup.is_captioned and reliability >= parameters.NAMED_RELIABILITY:
            return found.with_verdict(similar_caption_verdict(similarities))
        return found


def _lender(found: Candidates) -> tuple[int, float]:
    """Return the best verified picture's position, and how far its caption counts, up to 1."""
    listed = found.short_lists[0] if found.short_lists else None
    if not (listed and len(rows := np.flatnonzero(listed.is_other))):
        return 0, 0
    best = rows[found.scores(listed.positions[rows]).argmax()]
    scores, is_same = listed.judgement.scores, listed.judgement.is_same
    sureness = 1 if is_same[best] else max(0, float(scores[best]) / parameters.SAME_SCORE)
    least = parameters.LEAST_BORROWED_SHARE
    return int(listed.positions[best]), least + (1 - least) * sureness
