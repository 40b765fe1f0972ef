"""Keeping out of a search the pictures that match the words of its `without`.

Whatever a search for the unwanted words would call a match is left out. Pictures that come near to
showing them lose score, as a reader who wants no cars is better served by a street that has none.
"""

import numpy as np

from tgir.arrays import Floats, Ints, Mask
from tgir.search import parameters
from tgir.search.embeddings import EMBEDDINGS
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.word_retriever import match_keywords
from tgir.search.word_verdicts import WordJudge


def exclusion_penalties(
    gallery: Gallery, unwanted: QueryFeatures, pool: Ints, subject: Floats | None
) -> tuple[Floats, Mask]:
    """Return what each picture of the pool loses for an unwanted thing, and which are excluded.

    `subject` is the contrast vector of any words that were searched for.
    """
    judge = WordJudge(gallery, unwanted, *match_keywords(gallery, unwanted))
    matches = [verdict.holds(pool) for verdict in judge.verdicts() if verdict.match != "weak"]
    is_excluded = np.any(matches, axis=0)
    embedding, contrast = unwanted.embedding, unwanted.contrast
    if embedding is None or contrast is None or judge.names:
        return np.zeros(len(pool), np.float32), is_excluded
    if subject is not None:
        # Streets must not lose for being like cars. So the unwanted words are reflected: what they
        # share with the subject now counts in a picture's favour.
        shared = max(float(contrast @ subject), 0) / float(subject @ subject)
        embedding = embedding - 2 * shared * subject
    cosines = gallery.vectors(EMBEDDINGS.name).cosines(embedding, pool)
    return np.float32(parameters.WITHOUT_WEIGHT) * cosines, is_excluded
