"""The verdict "likely". A cosine means little alone, so it is set against a background."""

import math

import numpy as np

from tgir.arrays import Ints, Mask
from tgir.search.candidates import Candidates
from tgir.search.embeddings import margins
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.stages import Reranker
from tgir.search.verdicts import Verdict

SAMPLE = 256
DEVIATIONS_PER_MAD = 1.4826
LEAST_LEAD, MOST_LEAD = 0.25, 0.75
"""Of the way from the median to a perfect match."""


class Likeness(Reranker):
    """It changes no score."""

    is_optional = False

    def rerank(self, gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
        count, similarity = query.visible_count(gallery), found.similarity

        def stands_out(positions: Ints) -> Mask:
            """From what this query gets elsewhere, by more than any would by luck."""
            spread = np.linspace(0, count - 1, min(count, SAMPLE)).astype(np.int64)
            sample = spread if query.visible is None else np.flatnonzero(query.visible)[spread]
            median = np.median(usual := similarity.of(sample))
            deviation = DEVIATIONS_PER_MAD * np.median(abs(usual - median))
            luck = math.sqrt(2 * math.log(count + 1))
            lead = np.clip(luck * deviation, LEAST_LEAD * (1 - median), MOST_LEAD * (1 - median))
            return np.asarray(similarity.of(positions) > median + lead)

        def shows_the_words(positions: Ints) -> Mask:
            assert query.contrast is not None
            return margins(gallery, query.contrast, count, positions) >= 0

        if query.picture and count:
            return found.with_verdict(Verdict("likely", "It looks like the picture.", stands_out))
        if query.contrast is not None:
            why = "The picture seems to show this."
            return found.with_verdict(Verdict("likely", why, shows_the_words))
        return found
