"""Finding the same words written another way: YMCA and Y.M.C.A., B17 and B-17, St. and Street.

This is query expansion. Each rule proposes other rows of words for one or more of a query's terms,
and the inverted index says which of them any record has. A record that has one holds those terms.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tgir.search import parameters
from tgir.search.text import lexicon
from tgir.search.text.finder import Finder
from tgir.search.text.terms import Slot, Term
from tgir.store.inverted import CAPTION, Postings
from tgir.store.rows import LETTERING
from tgir.text.abbreviations import DOTTED, Side, other_forms, street_compounds
from tgir.text.gaps import Gap
from tgir.text.words import (
    SHORTEST_FUSED_CODE,
    code_of,
    fused,
    has_digit,
    initials_code,
    is_unspaced,
    main_spelling,
    spellings,
)

MOST_OPTIONAL_BREAKS = 4
"""A reference is tried with each choice of so many breaks, or else with all or none."""
_LETTERS_OR_DIGITS = re.compile(r"\d+|\D+")
_YEAR = re.compile(r"(?:1[5-9]|20)\d\d")
_DIGRAPH = re.compile("(?<=[aou])e")
# These may follow a street word, as in "Pl. de la Concorde".
_LINKS = frozenset({"de", "du", "des", "del", "della", "di", "da", "der", "van", "of"})


@dataclass(frozen=True)
class Respelling:
    """The `words` that some records have where a query has the terms of these `slots`."""

    slots: Sequence[Slot]
    words: Sequence[str]
    postings: list[Postings]
    is_whole_code: bool = False
    """Whether the records have the words as a whole reference, and not as part of a longer one."""


def respellings(finder: Finder, slots: Sequence[Slot]) -> Iterator[Respelling]:
    """Yield each other way in which any record writes one or more of a query's terms."""
    slots = slots[: parameters.MOST_RESPELT_WORDS]
    for run in _runs(slots):
        is_reference = any(has_digit(slot.term.typed) for slot in run)
        if is_reference:
            rules = [_references]
        elif run[1:]:
            rules = [_joined, _street_in_one_word]
        else:
            rules = [_initials, _hyphenated, _street_compounds]
        yield from (each for rule in rules for each in rule(finder, run) if each.postings)
    for at in range(len(slots)):
        yield from (each for each in _abbreviations(finder, slots, at) if each.postings)


def pair_spellings(word: str) -> set[str]:
    """Return the spellings that a word may have in a pair. Köln has only "koln" there."""
    main = main_spelling(word)
    return {*spellings(word), main if lexicon.is_english(main) else _DIGRAPH.sub("", main)}


def _runs(slots: Sequence[Slot]) -> Iterator[Sequence[Slot]]:
    """Yield each term, and each few terms in a row that no punctuation parts."""
    for start in range(len(slots)):
        for end, slot in enumerate(slots[start : start + parameters.MOST_JOINED_TERMS], start + 1):
            if is_unspaced(slot.term.typed) or len(slot.term.typed) > parameters.LONGEST_RESPELT:
                break
            yield slots[start:end]
            if slot.gap is Gap.PARTED:
                break


def _references(finder: Finder, run: Sequence[Slot]) -> Iterator[Respelling]:
    """Find a reference with other spaces, hyphens or dots: C 29105, C-29105 and C29105."""
    terms = [slot.term for slot in run]
    # "in 1950" and "a 1920 Ford" have no references that start with letters.
    if any(lexicon.is_function_word(term.typed) for term in terms):
        return
    words = [word for term in terms for word in term.words]
    code = code_of(words)
    if not code.isdigit() or len(code) >= SHORTEST_FUSED_CODE:
        yield Respelling(run, code.split(), finder.code(code), is_whole_code=True)
    rows = [code.split(), *([[whole]] if (whole := fused(code)) else [])]
    if run[1:]:  # Only the spaces go, as in "A 1200/5-b" for "A1200/5-b".
        rows.append(_closed(terms))
    else:
        rows += _broken(words)
    for row in dict.fromkeys(map(tuple, rows)):
        if list(row) != words:
            postings = finder.close_row(row)
            # The record A1920 is not meant by "A 1920 view".
            if row[1:] and lexicon.is_function_word(row[0]) and _YEAR.fullmatch(row[1]):
                postings = [each for each in postings if each.field != CAPTION]
            yield Respelling(run, row, postings)


def _closed(terms: Sequence[Term]) -> list[str]:
    """Return the words that some terms have once the spaces beside their letters are gone."""
    words = list(terms[0].words)
    for term in terms[1:]:
        words[-1:] = [*code_of([words[-1], term.words[0]]).split(), *term.words[1:]]
    return words


def _broken(words: Sequence[str]) -> Iterator[list[str]]:
    """Yield a reference's words with each choice of breaks where a letter meets a digit."""
    first, *parts = [part for word in words for part in _LETTERS_OR_DIGITS.findall(word)]
    pairs = itertools.pairwise([first, *parts])
    choices = [(" ", "") if a.isdigit() != b.isdigit() else (" ",) for a, b in pairs]
    if sum(len(each) > 1 for each in choices) > MOST_OPTIONAL_BREAKS:
        choices = [(" ",)] * len(choices)
    for breaks in itertools.product(*choices):
        yield (first + "".join(map(str.__add__, breaks, parts))).split()


def _initials(finder: Finder, run: Sequence[Slot]) -> Iterator[Respelling]:
    """Find Y.M.C.A. for YMCA, and the reverse. A car is no C.A.R., unless it has capitals."""
    term = run[0].term
    word = "".join(term.words)
    is_plain = lexicon.is_everyday(word) and len(word) > 2
    is_plain |= lexicon.is_function_word(word) or any(other_forms(word, side) for side in Side)
    is_plain |= len(word) == 2 and term.typed.istitle() and term.is_word  # Ed is no E. D.
    if term.is_initials and not is_plain and not lexicon.is_everyday(word):
        yield Respelling(run, [word], finder.spelt(word))
    if term.is_initials or (term.is_word and word[1:] and (term.typed.isupper() or not is_plain)):
        postings = finder.code(initials_code(word))
        yield Respelling(run, [word] if term.is_initials else list(word), postings)


def _hyphenated(finder: Finder, run: Sequence[Slot]) -> Iterator[Respelling]:
    """Find a word with a hyphen or an apostrophe inside it. A green house is no greenhouse."""
    term = run[0].term
    for word in pair_spellings(term.typed) if term.is_word and term.is_content else ():
        for row in ((word[:at], word[at:]) for at in range(1, len(word))):
            # Lettering that an earlier release has read may have a space after a wide letter.
            fields = [LETTERING] if row[0].endswith(("m", "w")) else []
            postings = [p for p in finder.pair(*row) if p.gap is Gap.JOINED or p.field in fields]
            yield Respelling(run, row, postings)


def _joined(finder: Finder, run: Sequence[Slot]) -> Iterator[Respelling]:
    """Find as one word what the query has with hyphens or apostrophes inside it."""
    word = "".join(slot.term.typed for slot in run).replace(".", "")
    if all(slot.gap is Gap.JOINED for slot in run[:-1]):
        for spelling in spellings(word):
            yield from (Respelling(run, [str(p.spelling)], [p]) for p in finder.word(spelling))
    elif len(run) == 2 and run[1].term.typed == "s":  # Renberg's is on its sign as Renbergs.
        yield Respelling(run, [main_spelling(word)], finder.spelt(main_spelling(word)))


def _street_compounds(finder: Finder, run: Sequence[Slot]) -> Iterator[Respelling]:
    """Find Hauptstr. or Haupt Straße for Hauptstraße, and the reverse."""
    term = run[0].term
    for word in spellings(term.typed) if term.is_word else ():
        for name, ending in street_compounds(word):
            if len(name) >= parameters.SHORTEST_STREET_NAME and _may_be_a_street(word, ending):
                yield from _streets(finder, run, name, ending)
                endings = (ending, *other_forms(ending, Side.ENDING_A_COMPOUND))
                for row in itertools.product(pair_spellings(name), endings):
                    if len(row[1]) > 1 and len(ending) > 1:
                        yield Respelling(run, row, finder.close_row(row))


def _street_in_one_word(finder: Finder, run: Sequence[Slot]) -> Iterator[Respelling]:
    """Find Mainzerstraße or Mainzerstr. for Mainzer Straße, or for Mainzer Str."""
    name, ending = run[0].term, run[1].term.words[0]
    is_street = len(ending) > 1 and other_forms(ending, Side.ENDING_A_COMPOUND)
    if len(run) == 2 and is_street and name.is_word and name.is_content:
        for spelling in spellings(name.typed):
            yield Respelling(run, [spelling + ending], finder.spelt(spelling + ending))
            yield from _streets(finder, run, spelling, ending)


def _streets(finder: Finder, run: Sequence[Slot], name: str, ending: str) -> Iterator[Respelling]:
    """Find the compounds of a name with the other forms of a street word."""
    for other in other_forms(ending, Side.ENDING_A_COMPOUND):
        if (postings := finder.spelt(name + other)) and _may_be_a_street(name + other, other):
            yield Respelling(run, [name + other], postings)


def _may_be_a_street(word: str, ending: str) -> bool:
    """Tell whether a word's end may be a short form. "Herreng." is a Gasse, but no "Berg" is."""
    return len(ending) > 2 or not lexicon.is_listed(word)


def _abbreviations(finder: Finder, slots: Sequence[Slot], at: int) -> Iterator[Respelling]:
    """Find a word's short or long form. An ambiguous one must stand beside the same name."""
    slot = slots[at]
    if slot.term.words[1:] and not slot.term.is_initials:
        return
    word = "".join(slot.term.words)

    def rows(side: Side) -> Iterator[list[str]]:
        for other in other_forms(word, side):
            if not slot.term.is_initials or word in DOTTED:
                yield from ([other], list(other)) if other in DOTTED else ([other],)

    for row in rows(Side.ANYWHERE):
        yield Respelling([slot], row, finder.close_row(row))
    if slots[at + 1 :] and slot.gap is not Gap.PARTED:
        for row in rows(Side.BEFORE_A_NAME):
            for name in _name_spellings(slots[at + 1].term, 0):
                yield Respelling([slot], row, finder.close_row([*row, name]))
    if at and slots[at - 1].gap is not Gap.PARTED:
        for row in rows(Side.AFTER_A_NAME):
            for name in _name_spellings(slots[at - 1].term, -1):
                yield Respelling([slot], row, finder.close_row([name, *row]))


def _name_spellings(term: Term, end: int) -> set[str]:
    """List the forms of a term's first (0) or last (-1) word, if it may be a place's name."""
    word = term.words[end]
    is_link = end == 0 and word in _LINKS
    if _YEAR.fullmatch(word) or (lexicon.is_function_word(term.typed.lower()) and not is_link):
        return set()
    # The name may be written another way too, as in "Fifth St." for "5th Street".
    own = pair_spellings(term.typed) if term.is_word else {word}
    return own.union(*(other_forms(word, side) for side in Side))
