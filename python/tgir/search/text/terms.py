"""Query analysis: splitting a text into terms, and finding the records that hold each.

A term is looked up in the inverted index as it was typed, by its stem, inside compounds, and by
edit distance. Out come its posting lists, each marked with the form in which it was found.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cache

import numpy as np

from tgir.arrays import Ints, Mask
from tgir.pictures.suffixes import SUFFIXES
from tgir.search import parameters
from tgir.search.text import lexicon
from tgir.store.inverted import CAPTION, InvertedIndex, Postings, code_term, pair_terms, word_term
from tgir.text.words import codes_of, has_digit, is_unspaced, spellings, stem, words_of


def main_spelling(word: str) -> str:
    """Return the first of a word's spellings, by which it is looked up: "Köln" gives "koln"."""
    return spellings(word)[0]


class Form(Enum):
    """The form in which a record holds a query's word. Its value is what that form is worth."""

    EXACT = 1.0
    INFLECTED = parameters.INFLECTED_WORTH
    PART = parameters.PART_WORTH
    CORRECTED = parameters.CORRECTED_WORTH


@dataclass(eq=False)
class Term:
    """One unit of a query: a word, two letters of an unspaced script, or a reference (A1200/5)."""

    typed: str
    words: list[str]
    """The main spelling of each word that it is made of."""
    found: list[tuple[Form, Postings]] = field(default_factory=list)
    """The lists of the records that hold it, each with the form in which they do."""

    @property
    def is_file_name(self) -> bool:
        """Whether the term is the name of a picture's file, perhaps with its folders."""
        return _is_file_name(self.typed)

    @property
    def is_word(self) -> bool:
        """Whether the term is an ordinary word, which has inflections and misspellings."""
        return len(self.words) == 1 and not (has_digit(self.typed) or is_unspaced(self.typed))

    @property
    def is_content(self) -> bool:
        """Whether the term says something itself, unlike "of" or the s of "Paul's"."""
        word = self.words[0]
        return not self.is_word or (len(word) > 1 and not lexicon.is_function_word(word))

    @property
    def is_everyday(self) -> bool:
        """Whether the term, or else its correction, is a common word that a picture may show."""
        if not self.is_word or lexicon.is_everyday(self.words[0]):
            return self.is_word
        return bool(self.found) and all(
            form is Form.CORRECTED and lexicon.is_everyday(str(each.spelling))
            for form, each in self.found
        )


class Keywords:
    """A query's terms, looked up in the inverted index.

    With `correct`, misspelt words are corrected. With `only`, just that field is searched.
    """

    def __init__(
        self, index: InvertedIndex, text: str, correct: bool = True, only: str | None = None
    ) -> None:
        self.index, self.text = index, text
        self._words = list(map(main_spelling, words_of(text)))
        self._postings = cache(lambda term: index.postings(term, only))
        self.terms = list({tuple(term.words): term for term in _terms(text)}.values())
        for at, term in enumerate(self.terms):
            self._find(term, is_varied=at < parameters.MOST_VARIED_WORDS, correct=correct)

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
        """Find the records that hold each word just before the next. A lone word finds none."""
        return self._pairs(self._words) if self._words[1:] else []

    def whole_captions(self, in_a_row: list[Postings]) -> Ints:
        """Return the keys of the records whose caption is just these words, given `in_a_row()`."""
        lone = (each for term in self.terms for form, each in term.found if form is Form.EXACT)
        found = [p.keys for p in (in_a_row if self._words[1:] else lone) if p.field == CAPTION]
        keys = np.concatenate([np.empty(0, np.int64), *found])
        return np.asarray(keys[self.index.caption_lengths[keys] == len(self._words)])

    def whole_codes(self) -> list[Postings]:
        """Find the records that hold each of the query's references whole, in one field."""
        return _shared(
            self._postings(code_term(code)) for code in dict.fromkeys(codes_of(self.text))
        )

    def _find(self, term: Term, is_varied: bool, correct: bool) -> None:
        """Fill in `term.found`. Compounds and corrections are looked for only if `is_varied`."""
        if len(term.words) > 1:
            term.found = [(Form.EXACT, each) for each in self._pairs(term.words)]
            return
        own = spellings(term.typed)
        stems = dict.fromkeys(map(word_term, own))
        if term.is_word and not self._postings(word_term(own[0])):
            stems[word_term(lexicon.american(own[0]))] = None
        term.found = [
            (Form.EXACT if each.spelling in (None, *own) else Form.INFLECTED, each)
            for stem_term in stems
            for each in self._postings(stem_term)
        ]
        is_everywhere = sum(len(each) for _, each in term.found) > max(self.index.count / 5, 10_000)
        if is_everywhere or not (term.is_word and is_varied):
            return
        word, known = own[0], {each.spelling for _, each in term.found}
        term.found += itertools.islice(self._variants(word, known), parameters.MOST_VARIANTS)
        if correct and len(word) >= parameters.SHORTEST_CORRECTED and not lexicon.is_english(word):
            term.found += self._corrections(word, term.found)

    def _variants(self, word: str, known: set[str | None]) -> Iterator[tuple[Form, Postings]]:
        """Yield the postings of compounds that hold a word, and of its foreign inflections."""
        if len(word) < parameters.SHORTEST_PART:
            return
        start, stems = word, []
        if not lexicon.is_english(word):
            start = word[: max(len(word) - 2, parameters.SHORTEST_INNER_PART)]
            stems = [(each, stem(word, each)) for each in lexicon.OTHER_LANGUAGES.values()]
        for other in sorted(self.index.words_holding(start) - known, key=lambda w: (len(w), w)):
            if other.startswith(start) and any(stem(other, each) == s for each, s in stems):
                yield from ((Form.INFLECTED, each) for each in self._spelt(other))
            elif word in other and self._is_part(word, other):
                yield from ((Form.PART, each) for each in self._spelt(other))

    def _is_part(self, word: str, whole: str) -> bool:
        """Tell whether `whole` is a compound of `word`, as steamboat is of boat.

        Merely holding its letters, as cathedral does cat, is not enough.
        """
        before, _, after = whole.partition(word)
        is_everyday = lexicon.is_everyday(word)
        is_long = len(word) >= parameters.SHORTEST_INNER_PART
        if before and after:
            return is_long and not (is_everyday or lexicon.is_english(whole))
        rest = before or after
        may_be_a_word = len(rest) >= parameters.SHORTEST_REST
        if may_be_a_word and (lexicon.is_everyday(rest) or self._spelt(rest)):
            return True
        return not is_everyday and (is_long or (len(rest) > 2 and not lexicon.is_english(whole)))

    def _corrections(
        self, word: str, found: list[tuple[Form, Postings]]
    ) -> list[tuple[Form, Postings]]:
        """Find the nearest spellings that the records hold at least as often as the word itself."""
        own = sum(len(each) for form, each in found if form is not Form.PART)
        known = {each.spelling for _, each in found}
        allows_two = len(word) >= parameters.SHORTEST_CORRECTED_TWICE and not own
        for edits in (1, 2) if allows_two else (1,):
            near = map(self._spelt, sorted(self.index.words_near(word, edits) - known))
            if commoner := [p for p in near if p and sum(map(len, p)) >= own]:
                if lexicon.is_foreign(word):  # "Hafen" is not a slip for "Hasen".
                    break
                return [(Form.CORRECTED, each) for postings in commoner for each in postings]
        return []

    def _spelt(self, spelling: str) -> list[Postings]:
        """Return the postings of exactly this spelling, without the others of its stem."""
        return [each for each in self._postings(word_term(spelling)) if each.spelling == spelling]

    def _pairs(self, words: list[str]) -> list[Postings]:
        """Find the records that hold each adjacent pair of these words, in one field."""
        pairs = dict.fromkeys(pair_terms(list(map(word_term, words))).tolist())
        return _shared(map(self._postings, pairs))


def _terms(text: str) -> Iterator[Term]:
    """Split a text into terms. An unspaced script gives overlapping pairs of letters."""
    for chunk in text.split():
        for unspaced, run in itertools.groupby(words_of(chunk), is_unspaced):
            words = list(run)
            if unspaced:
                groups = list(map(list, itertools.pairwise(words))) or [words]
                yield from (Term("".join(pair), list(map(main_spelling, pair))) for pair in groups)
            elif words[1:] and (any(map(has_digit, words)) or _is_file_name(chunk)):
                # A reference must match as a whole.
                yield Term(_as_typed(words, chunk), list(map(main_spelling, words)))
            else:
                yield from (Term(word, [main_spelling(word)]) for word in words)


def _as_typed(words: list[str], chunk: str) -> str:
    """Return the part of a chunk from the first of these words to the last."""
    start, end = chunk.find(words[0]), chunk.rfind(words[-1])
    return chunk[start : end + len(words[-1])] if 0 <= start < end else "-".join(words)


def _is_file_name(chunk: str) -> bool:
    return chunk.lower().rstrip("\"'\u201c\u201d).,;?!").endswith(SUFFIXES)


def _shared(lists: Iterable[list[Postings]]) -> list[Postings]:
    """Intersect several terms' postings, keeping records that hold them all in the same field."""
    found = []
    for postings in lists:
        if not postings:
            return []
        found.append(postings)
    shared, *others = sorted(found, key=lambda own: sum(map(len, own))) or [[]]
    for theirs in others:
        cut = (ours.also_in(t for t in theirs if t.field == ours.field) for ours in shared)
        shared = list(filter(len, cut))
    return shared
