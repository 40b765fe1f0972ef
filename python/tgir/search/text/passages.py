"""Finding a query's term in a record's text, in a spelling that the inverted index has reported."""

from collections.abc import Collection, Sequence
from functools import cached_property

from tgir.search.text.terms import Term
from tgir.text.words import main_spelling, spellings, stem


class Passage:
    """The words of one text, as they are written, in which terms are looked for."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = words
        self._spelt = list(map(main_spelling, words))
        self._firsts = {
            spelling: at for at in reversed(range(len(words))) for spelling in spellings(words[at])
        }

    def find(self, term: Term, forms: Collection[str | None]) -> slice | None:
        """Return the first words that are a term in one of the spellings `forms`, if any are.

        A spelling may have several words. None stands for the term's own.
        """
        if singles := [self._firsts[form] for form in forms if form in self._firsts]:
            return slice(min(singles), min(singles) + 1)
        rows = sorted(term.words if form is None else form.split() for form in forms)
        return next(filter(None, map(self._row, rows)), None)

    @cached_property
    def _stems(self) -> list[str]:
        return list(map(stem, self._spelt))

    def _row(self, row: list[str]) -> slice | None:
        """Find words that have these stems, or these letters with other breaks between them."""
        letters, stems = "".join(row), list(map(stem, row))
        # A single word's postings tell its very spelling, unless it is a number.
        goes_by_stem = len(row) > 1 or not letters.isalpha()
        for start, first in enumerate(self._spelt):
            span = slice(start, start + len(row))
            if goes_by_stem and self._stems[span] == stems:
                return span
            joined, end = first, start + 1
            while joined != letters and letters.startswith(joined) and end < len(self._spelt):
                joined, end = joined + self._spelt[end], end + 1
            if joined == letters:
                return slice(start, end)
        return None
