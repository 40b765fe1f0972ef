"""Keeping out of a search the pictures that match the words of its `without`.

Whatever a search for the unwanted words would call a match is left out. Pictures that come near to
showing them lose score, as a reader who wants no cars is better served by a street that has none.
"""

from dataclasses import replace

import numpy as np

from tgir.arrays import Floats, Ints, Mask
from tgir.search import parameters
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.showing import Showing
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
    if judge.names or not (judge.showing and unwanted.text_encoder):
        return np.zeros(len(pool), np.float32), is_excluded
    words = judge.showing.words
    if subject is not None:
        # What it shares with the subject is removed, or streets would lose for being like cars.
        contrasts = words.things - unwanted.text_encoder.common
        shared = (contrasts @ subject).clip(min=0) / (subject @ subject)
        words = replace(words, things=words.things - shared[:, None] * subject)
    margins = Showing(gallery, unwanted, words).margins(pool)
    return parameters.WITHOUT_WEIGHT * (margins + parameters.WITHOUT_ONSET).clip(min=0), is_excluded
