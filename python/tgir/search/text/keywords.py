"""A query's terms, with the records that hold each.

A term is looked up in the inverted index as it was typed, by its stem, written in other ways,
inside compounds, and by edit distance. Out come its posting lists, each marked with its form.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tgir.arrays import Ints, Mask
from tgir.search import parameters
from tgir.search.text import lexicon
from tgir.search.text.finder import Finder, shared
from tgir.search.text.respelling import pair_spellings, respellings
from tgir.search.text.terms import Form, Term, slots_of
from tgir.search.text.variants import corrections, variants
from tgir.store.inverted import CAPTION, InvertedIndex, Postings
from tgir.text.words import chunks_of, codes_of, has_digit, is_unspaced, spellings, stem

MOST_FORMS_IN_A_ROW = 8
"""How many of a word's inflections are tried beside its neighbours."""


class Keywords:
    """A query's terms, looked up in the inverted index.

    With `correct`, misspelt words are corrected. With `only`, just that field is searched.

    Attributes:
        text_as_read: The text with single spaces, and without invisible characters.
    """

    def __init__(
        self, index: InvertedIndex, text: str, correct: bool = True, only: str | None = None
    ) -> None:
        self.index, self.text, self.text_as_read = index, text, " ".join(chunks_of(text))
        self._finder, self._slots = Finder(index, only), slots_of(text)
        self._length = self._slots[-1].end if self._slots else 0
        self.terms = list(dict.fromkeys(slot.term for slot in self._slots))
        for term in self.terms:
            term.found = self._as_typed(term)
        # A word that nearly every record holds gains nothing by its variants.
        most = max(index.count / 5, 10_000)
        varied = [
            term
            for term in self.terms[: parameters.MOST_VARIED_WORDS]
            if term.is_word and sum(len(each) for _, each in term.found) <= most
        ]
        self._respellings = list(respellings(self._finder, self._slots))
        for other in self._respellings:
            spelling = " ".join(other.words)
            found = [(Form.RESPELT, replace(each, spelling=spelling)) for each in other.postings]
            for slot in other.slots:
                slot.term.found += found
        for term in varied:
            term.found += itertools.islice(variants(self._finder, term), parameters.MOST_VARIANTS)
            term.found += corrections(self._finder, term) if correct else []

    @property
    def references(self) -> list[Term]:
        """The terms that are dates, numbers, codes or file names. "3 horses" has none."""

        def is_count(term: Term) -> bool:
            is_small = (
                re.fullmatch(r"[1-9]\d?", term.typed)
                and int(term.typed) <= parameters.LARGEST_COUNT
            )
            return bool(is_small) and term is not self.terms[-1]

        return [t for t in self.terms if t.is_file_name or (has_digit(t.typed) and not is_count(t))]

    def holders(self, terms: Sequence[Term], every: bool = True) -> Mask:
        """Return a mask, by key, of the records that hold `every` one of the terms, or else any."""
        holds_all, holds = self.index.visible.copy(), np.zeros_like(self.index.visible)
        for term in terms:
            for _, each in term.found:
                holds[each.keys] = True
            if every:
                holds_all &= holds
                holds[:] = False
        return holds_all if every else holds

    def part(self, terms: Sequence[Term]) -> str:
        """Join some of the terms into a text again."""
        text = ""
        for term in terms:
            is_overlap = is_unspaced(term.typed) and text.endswith(term.typed[0])
            text += term.typed[1:] if is_overlap else f" {term.typed}"
        return text.strip()

    def in_a_row(self) -> list[Postings]:
        """Find the records that hold each word just before the next. A lone word finds none.

        The words may be inflected or written another way, but are neither parts nor corrections.
        """
        return shared(self._neighbours()) if self._length > 1 else []

    def phrase_holders(self) -> Mask:
        """Return a mask, by key, of the records that hold the words in a row, in one field."""
        found = self.in_a_row()
        if self._length == 1:
            loose = Form.PART, Form.CORRECTED
            found = [each for form, each in self.terms[0].found if form not in loose]
        holds = np.zeros_like(self.index.visible)
        for each in found:
            holds[each.keys] = True
        return holds & self.holders(self.terms)

    def whole_captions(self, in_a_row: list[Postings]) -> Ints:
        """Return the keys of the records whose caption is just these words, given `in_a_row()`."""
        lone = (each for term in self.terms for form, each in term.found if form is Form.EXACT)
        found = [p.keys for p in (in_a_row if self._length > 1 else lone) if p.field == CAPTION]
        keys, lengths = np.concatenate([np.empty(0, np.int64), *found]), self.index.caption_lengths
        return np.unique(keys[lengths[keys] == min(self._length, np.iinfo(lengths.dtype).max)])

    def whole_codes(self) -> list[Postings]:
        """Find the records that hold each of the query's references whole, in one field."""
        found = shared(map(self._finder.code, dict.fromkeys(codes_of(self.text_as_read))))
        numbered = {term for term in self.terms if has_digit(term.typed)}
        for other in self._respellings:  # One reference may have been typed with spaces.
            if other.is_whole_code and numbered <= {slot.term for slot in other.slots}:
                found = found + other.postings
        return found

    def _as_typed(self, term: Term) -> list[tuple[Form, Postings]]:
        """Find a term in its own spellings, and in the others of their English stems."""
        if len(term.words) > 1:
            return [(Form.EXACT, each) for each in self._finder.row(term.words)]
        own = spellings(term.typed)
        stems = {stem(word): word for word in own}
        if term.is_word and not self._finder.word(own[0]):
            american = lexicon.american(own[0])
            stems[stem(american)] = american
        return [
            (Form.EXACT if each.spelling in (None, *own) else Form.INFLECTED, each)
            for word in stems.values()
            for each in self._finder.word(word)
        ]

    def _neighbours(self) -> Iterator[list[Postings]]:
        """For each word but the last, yield the records that have a form of it before the next."""
        # These are, for each of the query's words, the words that may start and end it in a record.
        starts: list[set[str]] = [set() for _ in range(self._length)]
        for slot in self._slots:
            for at, word in enumerate(slot.term.words, slot.start):
                starts[at] |= pair_spellings(slot.term.typed) if slot.term.is_word else {word}
            forms = {str(p.spelling) for form, p in slot.term.found if form is Form.INFLECTED}
            starts[slot.start].update(sorted(forms)[:MOST_FORMS_IN_A_ROW])
        ends = [set(words) for words in starts]
        # A record that has several of the words as one has them in a row.
        joined: list[list[Postings]] = [[] for _ in starts]
        for other in self._respellings:
            start, last = other.slots[0].start, other.slots[-1].end - 1
            starts[start] |= pair_spellings(other.words[0])
            ends[last] |= pair_spellings(other.words[-1])
            for at in range(start, last):
                joined[at] += other.postings
        for at in range(self._length - 1):
            firsts, seconds = ({stem(w): w for w in each} for each in (ends[at], starts[at + 1]))
            pairs = itertools.product(sorted(firsts.values()), sorted(seconds.values()))
            yield joined[at] + [each for pair in pairs for each in self._finder.pair(*pair)]
