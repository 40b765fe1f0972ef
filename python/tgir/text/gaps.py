"""What the punctuation between two words means for them.

The inverted index keeps this with each pair of words. It tells "Street-car", which is "streetcar",
from "street car", and "Market St.", which is a street, from "Market, St. Louis", which is none.
"""

import itertools
from collections.abc import Iterator, Sequence
from enum import IntEnum

from tgir.text.words import APOSTROPHES, Piece, has_digit, is_unspaced

# After the hyphens come the signs that old print and OCR have for one, the dot of Catalan's l·l,
# the Hebrew hyphen, and the non-joiner of Persian.
_JOINERS = frozenset("-\u2010\u00ac\u2e17\u00b7\u05be\u200c")
_HEBREW_QUOTES = frozenset('"\u05f3\u05f4')
_PARTING = frozenset(',;:!?()[]"|\u201c\u201d\u00ab\u00bb\u2014')
_CONTRACTIONS = frozenset({"s", "d", "m", "t", "ll", "re", "ve"})
_ELISIONS = frozenset({"d", "j", "m", "n", "s", "t", "c", "qu", "un", "all", "dell"})
LONGEST_SHORT_FORM = 3
"""A full stop after a word of up to this many letters marks a short form, and ends no sentence."""


class Gap(IntEnum):
    """How a word stands to the next."""

    SPACE = 0
    JOINED = 1
    """The two are also written as one word: Street-car, O'Brien."""
    PARTED = 2
    """The two make no name or reference together, as when a comma stands between them."""


def gaps_of(pieces: Sequence[Piece]) -> list[Gap]:
    """Return the gap after each of the words of one chunk."""
    gaps = [_between(piece, following.word) for piece, following in itertools.pairwise(pieces)]
    if pieces:
        # Neither "a 7 year old" nor "the ship's side" has an initial: no A7, and no S. side.
        is_possessive = len(pieces) > 1 and pieces[-2].after in APOSTROPHES
        is_parted = _parts(pieces[-1]) or pieces == [("a", "")]
        is_parted |= is_possessive and pieces[-1].word.lower() == "s"
        gaps.append(Gap.PARTED if is_parted else Gap.SPACE)
    return gaps


def initials_in(pieces: Sequence[Piece]) -> Iterator[slice]:
    """Yield each run of two or more single letters that have full stops between them: Y.M.C.A."""
    start = 0
    for at, piece in enumerate(pieces):
        runs_on = piece.after == "." and at + 1 < len(pieces)
        if not (runs_on and _is_initial(piece.word) and _is_initial(pieces[at + 1].word)):
            if at > start:
                yield slice(start, at + 1)
            start = at + 1


def _is_initial(word: str) -> bool:
    return len(word) == 1 and word.isalpha() and not is_unspaced(word)


def _between(piece: Piece, following: str) -> Gap:
    word, after = piece
    if after in APOSTROPHES:
        # Joined, "we'll" would be a well, and "l'ange" a Mrs Lange.
        is_elided = word.lower() == "l" or (word.lower() in _ELISIONS and following.islower())
        return Gap.SPACE if is_elided or following.lower() in _CONTRACTIONS else Gap.JOINED
    if after in _JOINERS or (after in _HEBREW_QUOTES and "\u05d0" <= word[-1] <= "\u05ea"):
        return Gap.JOINED
    return Gap.PARTED if _parts(piece) else Gap.SPACE


def _parts(piece: Piece) -> bool:
    word, after = piece
    ends_a_sentence = "." in after and len(word) > LONGEST_SHORT_FORM and not has_digit(word)
    return ends_a_sentence or "--" in after or not _PARTING.isdisjoint(after)
