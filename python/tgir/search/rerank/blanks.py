"""Blank pages and slivers come last: a network finds them fairly like anything."""

from dataclasses import replace

from tgir.search.candidates import Candidates
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.stages import Reranker


class BlankDemotion(Reranker):
    """A blank query still finds them, and so do words that their records hold."""

    is_optional = False

    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        blanks = gallery.blanks[found.allowed[gallery.blanks]]
        is_by_network = not query.picture.is_blank if query.picture else query.embedding is not None
        if not (len(blanks) and is_by_network):
            return found
        blanks = blanks[~query.keywords.is_named[blanks]] if query.keywords else blanks
        allowed = found.allowed.copy()
        allowed[blanks] = False
        return replace(found, allowed=allowed, demoted=blanks)
