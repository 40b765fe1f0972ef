"""How well each caption answers a query's words."""

import math
import unicodedata
from collections.abc import Sequence

import numpy as np

from tgir.arrays import Floats, Ints

BM25_SHARE = 0.2


def terms(text: str) -> list[str]:
    """Split at spaces alone, so that "LC-USF33-016137" must match as a whole."""
    words = unicodedata.normalize("NFC", text).lower().split()
    return [word for word in dict.fromkeys(words) if any(map(str.isalnum, word))]


def keyword_scores(matches: Sequence[tuple[Ints, Floats]], count: int) -> Floats:
    """In [0, 1] for each of `count` records, from each term's positions and BM25 scores.

    Mostly the share of the query's terms that a caption holds, with rare terms counting for more.
    BM25 alone has no fixed scale: a caption that shares only "the" with the query could get the
    top score. It just orders the captions that hold a term.
    """
    scores, possible = np.zeros(count, np.float32), 0.0
    for positions, bm25 in matches:
        rarity = math.log((count + 1) / (max(len(positions), 1) - 0.5))
        possible += rarity
        if len(positions):
            scores[positions] += rarity * (1 - BM25_SHARE + BM25_SHARE * bm25 / bm25.max())
    # Squared, so that a few shared words only nudge the ranking and a full match decides it.
    scores /= possible or 1
    return scores * scores
