"""Checking that a record's words make up the name that was asked for, and not other names.

The inverted index knows that a record holds "John" and "Williams", but not that they are John Smith
and Mary Williams. So the text of each hit is read, and its runs of capitalised words are taken for
its proper names. A file's name is checked in the same way, as it must be whole.
"""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import regex

from tgir.search import parameters
from tgir.search.text import lexicon
from tgir.search.text.explaining import texts_of
from tgir.search.text.keywords import Keywords
from tgir.search.text.terms import Form, Term
from tgir.store import StoredRecord
from tgir.text.words import chunks_of, code_of, main_spelling, spellings, stem, words_of

_PARTICLES = frozenset({"van", "von", "de", "der", "den", "di", "da", "du", "la", "le", "bin"})
_WORD = r"\p{L}[\p{L}\p{M}]*(?:['\u2019-]\p{L}[\p{L}\p{M}]*)*"
_WORD_AND_GAP = regex.compile(rf"({_WORD})(\P{{L}}*)")
# Catalogues write "Vachon, John", alone or in a list, and perhaps with dates or a role after it.
_CAPITALISED = rf"(?=\p{{Lu}}){_WORD}"
_INVERTED = regex.compile(
    rf"(?<=^|[;|] ?)({_CAPITALISED}), ({_CAPITALISED}(?: {_CAPITALISED}){{0,2}})"
    r"(?=\.?(?:$|[;|]|, \d| \())"
)


@dataclass(frozen=True)
class _Use:
    """One place where a record has a term: word number `at` of a `run` of words."""

    run: Sequence[str]
    """A proper name, or a single word."""
    at: int

    @property
    def written(self) -> str:
        return self.run[self.at]

    @property
    def leads_a_name(self) -> bool:
        """Whether more of a name follows, as it does a forename."""
        return self.at < len(self.run) - 1


def may_be_confused(keywords: Keywords, names: Collection[Term]) -> bool:
    """Tell whether `is_confused` can be true of any record, so that the hits have to be read."""
    singles = (term.is_file_name or _may_be_a_surname(term) for term in names)
    return any(singles) or any(_possible_names(keywords, names))


def is_confused(keywords: Keywords, names: Collection[Term], record: StoredRecord) -> bool:
    """Tell whether a record holds some of the words only as parts of other names.

    `names` holds those of the query's terms that are names, or that may be.
    """
    fields = {each.field for term in keywords.terms for _, each in term.found}
    texts = [" ".join(chunks_of(text)) for field, _, text in texts_of(record) if field in fields]
    # A pasted caption is its record's own, whatever names its words could be made into.
    is_long = len(keywords.terms) > parameters.MOST_VARIED_WORDS
    if is_long and any(keywords.text_as_read in text for text in texts):
        return False
    if any(term.is_file_name and not _has_file_name(term, texts) for term in keywords.terms):
        return True
    written = _uses_by_spelling(texts)
    uses = {
        term: [use for each in {p.spelling for _, p in term.found} for use in written[each]]
        for term in keywords.terms
        if term.is_word
    }

    def lacks_its_s(term: Term) -> bool:
        forms = (main_spelling(use.written) for use in uses[term])
        return (
            term in names
            and _may_be_a_surname(term)
            and {f"{word}s" for word in forms} == set(term.words)
        )

    # William Smith is no Williams, although the two words have one stem.
    if any(lacks_its_s(t) and all(use.leads_a_name for use in own) for t, own in uses.items()):
        return True
    for first, last in _possible_names(keywords, names):
        firsts, lasts = uses[first], uses[last]
        if not (firsts and lasts and all(use.written[0].isupper() for use in lasts)):
            continue
        distances = (abs(a.at - b.at) for a in firsts for b in lasts if a.run is b.run)
        if any(distance <= parameters.MOST_MIDDLE_NAMES + 1 for distance in distances):
            continue
        # A first word that stands alone may be a request of its own, as in "Chicago Vachon".
        if lacks_its_s(last) or all(use.leads_a_name for use in firsts):
            return True
    return False


def _possible_names(keywords: Keywords, names: Collection[Term]) -> Iterator[tuple[Term, Term]]:
    """Yield adjacent words that may be one name: both have capitals, or the first is uncommon."""
    for pair in itertools.pairwise(t for t in keywords.terms if t.typed[1:] and not t.is_initials):
        if pair[0] in names and all(t.is_word and t.is_content and t.found for t in pair):
            has_capitals = all(term.typed[0].isupper() for term in pair)
            joined = rf"{pair[0].typed}(?: \w(?:\.\w)*\.?)* {pair[1].typed}"  # A comma parts them.
            may_be_one = has_capitals or not lexicon.is_very_common(pair[0].words[0])
            if may_be_one and regex.search(joined, keywords.text_as_read):
                yield pair


def _may_be_a_surname(term: Term) -> bool:
    """Tell whether a word is found without its final s, which may be no plural: Williams, Adams."""
    word = term.words[0]
    is_shortened = any(f is Form.INFLECTED and f"{p.spelling}s" == word for f, p in term.found)
    return is_shortened and lexicon.is_english(word) and not lexicon.is_very_common(word)


def _has_file_name(term: Term, texts: Sequence[str]) -> bool:
    """Tell whether a text has this file name whole. "1.jpg" is not the end of "C27_1.jpg"."""
    wanted, code = list(map(stem, term.words)), code_of(term.words)
    # Spaces may be inside the name, in the query or in the record.
    codes = {code, *(code_of(str(p.spelling).split()) for f, p in term.found if f is Form.RESPELT)}
    for chunk in (chunk for text in texts for chunk in {text, *text.split()}):
        folders = regex.split(r"[/\\]", chunk)
        for at in range(len(folders)):
            # A page of a file has its number after the suffix, so the name need only start here.
            words = words_of(" ".join(folders[at : at + len(code)]))[: max(map(len, codes))]
            if [stem(main_spelling(word)) for word in words[: len(wanted)]] == wanted:
                return True
            ends = (end + 1 for end, word in enumerate(words) if word.lower() == term.words[-1])
            if any(code_of(words[:end]) in codes for end in ends):
                return True
    return False


def _runs(text: str) -> Iterator[list[str]]:
    """Split a text into proper names and single words. Initials and particles are left out."""
    run: list[str] = []
    for word, gap in _WORD_AND_GAP.findall(_INVERTED.sub(r"\2 \1", text)):
        spelling, is_initial = word.lower(), len(word) == 1 and word.isupper()
        is_skipped = is_initial or (bool(run) and spelling in _PARTICLES)
        is_name = word[0].isupper() and not lexicon.is_function_word(spelling)
        if is_name and not is_skipped:
            run.append(word)
        elif not is_skipped:
            yield [word]
        runs_on = gap == " " or (is_initial and gap in (".", ". "))
        if run and not (runs_on and (is_name or is_skipped)):
            yield run
            run = []
    yield run


def _uses_by_spelling(texts: Sequence[str]) -> dict[str | None, list[_Use]]:
    """List, under each spelling, the places where some texts have a word that is spelt so."""
    uses: dict[str | None, list[_Use]] = defaultdict(list)
    for run in (run for text in texts for run in _runs(text)):
        for at, written in enumerate(run):
            for spelling in {each for word in words_of(written) for each in spellings(word)}:
                uses[spelling].append(_Use(run, at))
    return uses
