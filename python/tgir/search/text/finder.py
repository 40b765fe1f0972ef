"""Looking up words, rows of words and codes in the inverted index, for one query."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise

from tgir.store.inverted import InvertedIndex, Postings, code_term, pair_terms, word_term
from tgir.text.gaps import Gap


class Finder:
    """A reader of postings, which reads each term's only once.

    Args:
        index: The records that the query may see.
        only: The one field to search, or None for all.
    """

    def __init__(self, index: InvertedIndex, only: str | None) -> None:
        self.index = index
        self._postings = cache(lambda term: index.postings(term, only))
        self._term = cache(word_term)

    def word(self, spelling: str) -> list[Postings]:
        """Return the postings of a word, and of the others that have its English stem."""
        return self._postings(self._term(spelling))

    def spelt(self, spelling: str) -> list[Postings]:
        """Return the postings of exactly this spelling, without the others of its stem."""
        return [each for each in self.word(spelling) if each.spelling in (spelling, None)]

    def code(self, code: str) -> list[Postings]:
        """Return the postings of a whole reference code, or of a run of initials."""
        return self._postings(code_term(code))

    def pair(self, first: str, second: str) -> list[Postings]:
        """Return the postings of one word just before another, whatever the punctuation between."""
        return self._postings(int(pair_terms([self._term(first), self._term(second)])[0]))

    def row(self, words: Sequence[str]) -> list[Postings]:
        """Find the records that hold each adjacent pair of these words, in one field."""
        return shared(self.pair(*pair) for pair in dict.fromkeys(pairwise(words)))

    def close_row(self, words: Sequence[str]) -> list[Postings]:
        """Find the records that hold a word as spelt, or several with nothing that parts them."""
        if not words[1:]:
            return self.spelt(words[0])
        pairs = (self.pair(*pair) for pair in pairwise(words))
        return shared([each for each in own if each.gap is not Gap.PARTED] for own in pairs)


def shared(lists: Iterable[list[Postings]]) -> list[Postings]:
    """Intersect several terms' postings, keeping records that hold them all in the same field."""
    found = []
    for postings in lists:
        if not postings:
            return []
        found.append(postings)
    kept, *others = sorted(found, key=lambda own: sum(map(len, own))) or [[]]
    for theirs in others:
        cut = (ours.also_in(t for t in theirs if t.field == ours.field) for ours in kept)
        kept = list(filter(len, cut))
    return kept
