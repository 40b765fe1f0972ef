"""Query analysis: splitting a text into the terms that are looked up in the inverted index."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum

from tgir.pictures.suffixes import SUFFIXES
from tgir.search import parameters
from tgir.search.text import lexicon
from tgir.store.inverted import Postings
from tgir.text.gaps import Gap, gaps_of, initials_in
from tgir.text.words import Piece, chunks_of, has_digit, is_unspaced, main_spelling, pieces_of


class Form(Enum):
    """The form in which a record holds a query's word. Its value is what that form is worth."""

    EXACT = 1.0
    RESPELT = parameters.RESPELT_WORTH
    INFLECTED = parameters.INFLECTED_WORTH
    PART = parameters.PART_WORTH
    CORRECTED = parameters.CORRECTED_WORTH


@dataclass(eq=False)
class Term:
    """One unit of a query: a word, initials, a reference (A1200/5), or two unspaced letters."""

    typed: str
    words: list[str]
    """The main spelling of each word that it is made of."""
    found: list[tuple[Form, Postings]] = field(default_factory=list)
    """The lists of the records that hold it, each with the form in which they do.

    For `Form.RESPELT`, a list's spelling is the words that its records have, with spaces between.
    """

    @property
    def is_initials(self) -> bool:
        """Whether the term is a run of letters with full stops, such as Y.M.C.A."""
        is_dotted = set(self.typed[1::2]) == {"."}
        return bool(self.words[1:]) and all(map(str.isalpha, self.typed[::2])) and is_dotted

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


@dataclass(frozen=True)
class Slot:
    """One place of a term in a query, whose word number `start` is the term's first."""

    term: Term
    start: int
    gap: Gap
    """How the term stands to the next."""

    @property
    def end(self) -> int:
        """The number of the word that follows the term."""
        return self.start + len(self.term.words)


def slots_of(text: str) -> list[Slot]:
    """Split a text into terms. Where a term is repeated, its slots share one `Term`."""
    terms: dict[tuple[str, ...], Term] = {}
    slots, offset = [], 0
    for chunk in chunks_of(text):
        pieces = pieces_of(chunk)
        gaps = gaps_of(pieces)
        for span in _spans(pieces, _is_file_name(chunk)):
            *firsts, last = own = pieces[span]
            typed = "".join(itertools.chain(*firsts, [last.word]))
            if is_unspaced(last.word):
                typed = "".join(word for word, _ in own)
            words = [main_spelling(word) for word, _ in own]
            term = terms.setdefault(tuple(words), Term(typed, words))
            slots.append(Slot(term, offset + span.start, gaps[span.stop - 1]))
        offset += len(pieces)
    return slots


def _spans(pieces: Sequence[Piece], is_file_name: bool) -> Iterator[slice]:
    """Yield the words of each term of a chunk. An unspaced script gives overlapping pairs."""
    initials = {run.start: run.stop for run in initials_in(pieces)}
    start = 0
    for unspaced, group in itertools.groupby((word for word, _ in pieces), is_unspaced):
        end = start + len(words := list(group))
        if unspaced:
            yield from (slice(at, min(at + 2, end)) for at in range(start, max(end - 1, start + 1)))
        elif is_file_name or any(map(has_digit, words)):  # A reference must match as a whole.
            yield slice(start, end)
        else:
            while start < end:
                yield (span := slice(start, initials.get(start, start + 1)))
                start = span.stop
        start = end


def _is_file_name(chunk: str) -> bool:
    return chunk.lower().rstrip("\"'\u201c\u201d).,;?!").endswith(SUFFIXES)
