"""The last steps of retrieval, which every retriever's candidates go through before verification.

They mark the hits that stand out as `likely`, put blank pages last, and expand the query.
"""

import math
from dataclasses import replace

import numpy as np

from tgir.arrays import Ints, Mask, unit_length
from tgir.recipe import ExpansionSettings
from tgir.search import parameters
from tgir.search.candidates import Candidates, Cosine
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.verdicts import Verdict
from tgir.text.messages import Message

LOOKS_SIMILAR = Message("It only looks similar. It was not verified to be the same place or thing.")
DEVIATIONS_PER_MAD = 1.4826
"""A normal distribution's standard deviation over its median absolute deviation."""


def mark_likely(gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
    """Give the verdict `likely` to pictures whose cosine stands out from the gallery's.

    A cosine means little alone, so it must beat the median by more than luck would give any
    picture. A search by words alone has verdicts of its own, from `WordJudge`.
    """
    count, similarity = query.visible_count(gallery), found.similarity

    def stands_out(positions: Ints) -> Mask:
        sample = query.visible_sample(gallery, parameters.LIKELY_SAMPLE)
        median = np.median(background := similarity.of(sample))
        deviation = DEVIATIONS_PER_MAD * np.median(abs(background - median))
        luck = math.sqrt(2 * math.log(count + 1)) * deviation
        least, most = (share * (1 - median) for share in parameters.LIKELY_MARGIN_RANGE)
        return np.asarray(similarity.of(positions) > median + np.clip(luck, least, most))

    if query.picture and count:
        return found.with_verdict(Verdict("likely", LOOKS_SIMILAR, stands_out))
    return found


def demote_blanks(gallery: Gallery, query: QueryFeatures, found: Candidates) -> Candidates:
    """Put blank pages and slivers last, as a network finds them fairly like anything.

    A blank query still finds them, and so do words that their records hold.
    """
    blanks = gallery.blanks[found.allowed[gallery.blanks]]
    is_by_network = not query.picture.is_blank if query.picture else query.embedding is not None
    if not (len(blanks) and is_by_network):
        return found
    if found.named is not None:
        blanks = blanks[~found.named[blanks]]
    allowed = found.allowed.copy()
    allowed[blanks] = False
    return replace(found, allowed=allowed, demoted=blanks)


def expand_query(
    query: QueryFeatures, found: Candidates, settings: ExpansionSettings
) -> Candidates:
    """Move a query by picture towards its nearest neighbours, by alpha query expansion.

    Each neighbour is weighted by a power of its cosine. A power of 0 gives average query expansion.
    """
    plain = found.similarity
    assert isinstance(plain, Cosine)
    count, expanded = settings.neighbours, []
    lists = plain.vectors.nearest(plain.queries, count + len(query.own), query.visible)
    for vector, nearest, cosines in zip(plain.queries, *lists, strict=True):
        others = np.flatnonzero(~np.isin(nearest, [-1, *query.own]))[:count]
        weights = cosines[others].clip(min=0) ** np.float32(settings.power)
        expanded.append(unit_length(vector + weights @ plain.vectors.rows(nearest[others])))
    similarity = Cosine(plain.vectors, np.stack(expanded), plain.penalty, plain.depth)
    return replace(found, similarity=similarity)
