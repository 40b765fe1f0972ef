"""The last re-ranker, which withdraws all claims if the query's picture lacks the named thing."""

from dataclasses import replace

from tgir.search.candidates import Candidates
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.stages import Reranker
from tgir.search.verdicts import WEAK

NOT_FOUND = "The words were not found in the query's picture, so nothing can match them."


class UnfoundThing(Reranker):
    """The stage that makes every hit `weak` if the words point at nothing in the picture.

    A heatmap has a peak even then, and what lies there has its look-alikes and its copies.
    """

    is_optional = False

    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        """Keep the order, but drop the verdicts, the boxes, and the verification of late hits."""
        if not (query.picture and query.picture.source) or query.picture.source.is_found:
            return found
        return replace(found, verdicts=[replace(WEAK, why=NOT_FOUND)], locators=(), short_lists=())
