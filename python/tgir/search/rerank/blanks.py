"""Blank pages and slivers come last: a network finds them fairly like anything."""

from dataclasses import replace
from typing import Self

from tgir.recipe import Recipe
from tgir.search.candidates import Candidates
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.stages import Reranker

NAMED_BY_ITS_CAPTION = 0.5


class BlankDemotion(Reranker):
    """A blank query still finds them, and so do words that their captions hold."""

    is_optional = False

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        return cls()

    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        blanks = gallery.blanks[found.allowed[gallery.blanks]]
        is_by_network = not query.picture.is_blank if query.picture else query.embedding is not None
        if not (len(blanks) and is_by_network):
            return found
        blanks = blanks[query.keyword_scores(gallery)[blanks] < NAMED_BY_ITS_CAPTION]
        allowed = found.allowed.copy()
        allowed[blanks] = False
        return replace(found, allowed=allowed, demoted=blanks)
