"""For each word of a query, the records that hold it, a form of it, or a correction."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import cache

import numpy as np

from tgir.arrays import Ints
from tgir.search.text import lexicon
from tgir.store.inverted import CAPTION, InvertedIndex, Postings, code_term, pair_terms, word_term
from tgir.text.words import codes_of, has_digit, is_unspaced, spellings, stem, words_of

SHORTEST_PART, SHORTEST_INNER_PART, SHORTEST_REST = 3, 5, 4
SHORTEST_CORRECTED, SHORTEST_CORRECTED_TWICE = 5, 9
# Past the first words of a long text, only whole words are looked for.
MOST_VARIANTS, MOST_VARIED_WORDS = 200, 12


class Form(Enum):
    """How a record's word stands to the query's, and what that is worth."""

    EXACT, INFLECTED, PART, CORRECTED = 1.0, 0.92, 0.66, 0.54


@dataclass
class Term:
    """A word; two letters of an unspaced script; or a reference such as A1200/5."""

    typed: str
    words: list[str]
    """Their spellings."""
    found: list[tuple[Form, Postings]] = field(default_factory=list)

    @property
    def is_word(self) -> bool:
        """Whether it has forms, parts and misspellings."""
        return len(self.words) == 1 and not (has_digit(self.typed) or is_unspaced(self.typed))

    @property
    def is_everyday(self) -> bool:
        """Then a picture may show it. A misspelt word goes by its correction."""
        if not self.is_word or lexicon.is_everyday(self.words[0]):
            return self.is_word
        return bool(self.found) and all(
            form is Form.CORRECTED and lexicon.is_everyday(str(each.spelling))
            for form, each in self.found
        )


class Keywords:
    """A query's text, looked up. With `only`, just that field is searched."""

    def __init__(
        self, index: InvertedIndex, text: str, correct: bool = True, only: str | None = None
    ) -> None:
        self.index, self.text = index, text
        self._words = [spellings(word)[0] for word in words_of(text)]
        self._postings = cache(lambda term: index.postings(term, only))
        self.terms = list({tuple(term.words): term for term in _terms(text)}.values())
        for at, term in enumerate(self.terms):
            self._find(term, is_varied=at < MOST_VARIED_WORDS, correct=correct)

    def in_a_row(self) -> list[Postings]:
        """The records that hold each word before the next, if there are several."""
        return self._pairs(self._words) if self._words[1:] else []

    def whole_captions(self, in_a_row: list[Postings]) -> Ints:
        """The keys of the records whose caption is just these words."""
        lone = (each for term in self.terms for form, each in term.found if form is Form.EXACT)
        found = [p.keys for p in (in_a_row if self._words[1:] else lone) if p.field == CAPTION]
        keys = np.concatenate([np.empty(0, np.int64), *found])
        return np.asarray(keys[self.index.caption_lengths[keys] == len(self._words)])

    def whole_codes(self) -> list[Postings]:
        """The records that hold each of its references whole."""
        return _shared(
            self._postings(code_term(code)) for code in dict.fromkeys(codes_of(self.text))
        )

    def _find(self, term: Term, is_varied: bool, correct: bool) -> None:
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
        term.found += itertools.islice(self._variants(word, known), 8 * MOST_VARIANTS)
        if correct and len(word) >= SHORTEST_CORRECTED and not lexicon.is_english(word):
            term.found += self._corrections(word, term.found)

    def _variants(self, word: str, known: set[str | None]) -> Iterator[tuple[Form, Postings]]:
        """Compounds that hold it, and its forms in other languages."""
        if len(word) < SHORTEST_PART:
            return
        is_foreign = not lexicon.is_english(word)
        start = word[: max(len(word) - 2, SHORTEST_INNER_PART)] if is_foreign else word
        stems = [
            (language, stem(word, language))
            for language in lexicon.OTHER_LANGUAGES.values()
            if is_foreign
        ]
        for other in sorted(self.index.words_holding(start) - known, key=lambda w: (len(w), w)):
            if other.startswith(start) and any(stem(other, each) == s for each, s in stems):
                yield from ((Form.INFLECTED, each) for each in self._spelt(other))
            elif word in other and self._is_part(word, other):
                yield from ((Form.PART, each) for each in self._spelt(other))

    def _is_part(self, word: str, whole: str) -> bool:
        """Dom is part of Domturm and boat of steamboat, but cat is none of cathedral."""
        before, _, after = whole.partition(word)
        is_everyday = lexicon.is_everyday(word)
        if before and after:
            return len(word) >= SHORTEST_INNER_PART and not (
                is_everyday or lexicon.is_english(whole)
            )
        rest = before or after
        if len(rest) >= SHORTEST_REST and (lexicon.is_everyday(rest) or self._spelt(rest)):
            return True
        is_long = len(word) >= SHORTEST_INNER_PART
        return not is_everyday and (is_long or (len(rest) > 2 and not lexicon.is_english(whole)))

    def _corrections(
        self, word: str, found: list[tuple[Form, Postings]]
    ) -> list[tuple[Form, Postings]]:
        """The nearest words that the records hold at least as often as the word itself."""
        own = sum(len(each) for form, each in found if form is not Form.PART)
        known = {each.spelling for _, each in found}
        for edits in range(1, 2 + (len(word) >= SHORTEST_CORRECTED_TWICE and not own)):
            near = map(self._spelt, sorted(self.index.words_near(word, edits) - known))
            if commoner := [p for p in near if p and sum(map(len, p)) >= own]:
                if lexicon.is_foreign(word):  # Hafen is no slip for Hasen
                    break
                return [(Form.CORRECTED, each) for postings in commoner for each in postings]
        return []

    def _spelt(self, spelling: str) -> list[Postings]:
        return [each for each in self._postings(word_term(spelling)) if each.spelling == spelling]

    def _pairs(self, words: list[str]) -> list[Postings]:
        pairs = dict.fromkeys(pair_terms(list(map(word_term, words))).tolist())
        return _shared(map(self._postings, pairs))


def _terms(text: str) -> Iterator[Term]:
    for chunk in text.split():
        for unspaced, run in itertools.groupby(words_of(chunk), is_unspaced):
            words = list(run)
            if unspaced:
                groups = list(map(list, itertools.pairwise(words))) or [words]
            else:  # a reference must match as a whole
                groups = [words] if any(map(has_digit, words)) else [[word] for word in words]
            for group in groups:
                yield Term("".join(group), [spellings(word)[0] for word in group])


def _shared(lists: Iterable[list[Postings]]) -> list[Postings]:
    """The rarest list, cut down to the records that have all the others in the same field."""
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
