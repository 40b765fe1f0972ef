"""Keeping out of a search the pictures that match the words of its `without`."""

import numpy as np

from tgir.arrays import Floats, Ints, Mask
from tgir.search import parameters
from tgir.search.embeddings import Showing
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.word_retriever import match_keywords
from tgir.search.word_verdicts import WordJudge


def exclusion_penalties(
    gallery: Gallery, unwanted: QueryFeatures, pool: Ints, subject: Floats | None
) -> tuple[Floats, Mask]:
    """Return what each picture of the pool loses for an unwanted thing, and which are excluded.

    A picture is excluded if its record names the thing, or if it surely shows it, which it cannot
    do for a name. `subject` is the contrast vector of any words that were searched for.
    """
    words, keywords = match_keywords(gallery, unwanted)
    judge = WordJudge(gallery, unwanted, words, keywords)
    is_excluded = judge.is_named(pool) & ~np.isin(pool, keywords.mentions)
    embedding, contrast = unwanted.embedding, unwanted.contrast
    if embedding is None or contrast is None or judge.names:
        return np.zeros(len(pool), np.float32), is_excluded
    if subject is not None:
        # What it shares with the subject is removed, or streets would lose for being like cars.
        shared = max(float(contrast @ subject), 0) / float(subject @ subject)
        embedding = embedding - shared * subject
    margins = Showing(gallery, unwanted, embedding).margins(pool)
    penalties = parameters.WITHOUT_WEIGHT * (margins + parameters.WITHOUT_ONSET).clip(min=0)
    return penalties, is_excluded | (margins >= 0)
