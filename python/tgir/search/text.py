"""How well each caption answers a query's words."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np

from tgir.arrays import Floats, Ints
from tgir.store import Postings, Snapshot

BM25_SHARE = 0.2


def terms(text: str) -> list[str]:
    """Split at spaces alone, so that "LC-USF33-016137" must match as a whole."""
    words = unicodedata.normalize("NFC", text).lower().split()
    return [word for word in dict.fromkeys(words) if any(map(str.isalnum, word))]


def exact_matches(text: str, captions: Mapping[int, str]) -> Ints:
    """The keys of the captions in which the text stands, whole, as a name or a number."""
    if not (words := re.findall(r"[^\W_]+", _unaccented(text))):
        return np.empty(0, np.int64)
    # A1200/5 is not A1200/5/2, nor B-A1200/5. A name may be half of a double one.
    before, after = (r"(?<!\w[-/.])", r"(?![-/.]\w)") if re.search(r"\d", text) else ("", "")
    spelt = r"[\W_]+".join(map(re.escape, words))
    pattern = re.compile(rf"{before}(?<![^\W_]){spelt}(?![^\W_]){after}", re.IGNORECASE)

    def holds(caption: str) -> bool:
        found = "".join(pattern.findall(_unaccented(caption)))
        return any(letter.isupper() or letter.isdigit() for letter in found)

    return np.array([key for key, caption in captions.items() if holds(caption)], np.int64)


def _unaccented(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))


def keyword_scores(matches: Sequence[Postings], snapshot: Snapshot, count: int) -> Floats:
    """In [0, 1] for each position, from each term's matches among `count` records.

    Mostly the share of the query's terms that a caption holds, with rare terms counting for more.
    BM25 alone has no fixed scale: a caption that shares only "the" with the query could get the
    top score. It just orders the captions that hold a term.
    """
    scores = np.zeros(len(snapshot), np.float32)
    rarities = [math.log((count + 1) / (max(each.count, 1) - 0.5)) for each in matches]
    for found, rarity in zip(matches, rarities, strict=True):
        share = np.float32(rarity / sum(rarities))
        if found.bits is not None:
            scores += share * found.among(snapshot.keys)
        elif found.count:
            order = 1 - BM25_SHARE + BM25_SHARE * found.bm25 / found.bm25.max()
            scores[snapshot.positions(found.keys)] += share * order
    # Squared, so that a few shared words only nudge the ranking and a full match decides it.
    return np.square(scores, out=scores)
