"""Finding the words that a query's word may stand for: inflections, compounds and corrections.

The inverted index has only English stems. The others are found among the words of its vocabulary.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from rapidfuzz.distance import Prefix

from tgir.search import parameters
from tgir.search.text import lexicon
from tgir.search.text.finder import Finder
from tgir.search.text.terms import Form, Term
from tgir.store.inverted import Postings
from tgir.text.inflections import inflections, script_of
from tgir.text.words import main_spelling, native_spelling, stem

# The English and German word lists have foreign towns too. These endings mean "in" or "from" such
# a town in Finnish, Hungarian and Polish.
_PLACE_CASES = re.compile("(?:ssa|sta|lla|lta|lle|b[ae]n|[br]ol|owie|niu|sku)$")


def variants(finder: Finder, term: Term) -> Iterator[tuple[Form, Postings]]:
    """Yield the postings of a word's inflections outside English, and of its compounds."""
    word, known = term.words[0], {each.spelling for _, each in term.found}
    inflected = [each for each in _inflected(finder, term) if each.spelling not in known]
    yield from ((Form.INFLECTED, each) for each in inflected)
    known.update(each.spelling for each in inflected)
    if len(word) < parameters.SHORTEST_PART:
        return
    start, stems = word, []
    if not lexicon.is_english(word):
        start = word[: max(len(word) - 2, parameters.SHORTEST_INNER_PART)]
        stems = [(each, stem(word, each)) for each in lexicon.OTHER_LANGUAGES.values()]
    for other in _main_spellings(finder.index.words_holding(start) - known, word):
        if other.startswith(start) and any(stem(other, each) == s for each, s in stems):
            yield from ((Form.INFLECTED, each) for each in finder.spelt(other))
        elif word in other and _is_part(finder, word, other):
            yield from ((Form.PART, each) for each in finder.spelt(other))


def corrections(finder: Finder, term: Term) -> list[tuple[Form, Postings]]:
    """Find the nearest spellings that the records hold at least as often as the word itself."""
    word, known = term.words[0], {each.spelling for _, each in term.found}
    if len(word) < parameters.SHORTEST_CORRECTED or lexicon.is_english(word):
        return []
    own = sum(len(each) for form, each in term.found if form is not Form.PART)
    allows_two = len(word) >= parameters.SHORTEST_CORRECTED_TWICE and not own
    for edits in (1, 2) if allows_two else (1,):
        others = _main_spellings(finder.index.words_near(word, edits) - known, word)
        if commoner := [p for p in map(finder.spelt, others) if p and sum(map(len, p)) >= own]:
            if lexicon.is_foreign(word):  # "Hafen" is not a slip for "Hasen".
                break
            return [(Form.CORRECTED, each) for postings in commoner for each in postings]
    return []


def _main_spellings(others: set[str], word: str) -> list[str]:
    """Sort some of the vocabulary by length, without the native spellings that are for stemmers."""
    alike = (other for other in others if other.isascii() or not word.isascii())
    return sorted(alike, key=lambda other: (len(other), other))


def _inflected(finder: Finder, term: Term) -> Iterator[Postings]:
    """Yield the postings of a word's forms in the languages that have no word list."""
    word, native = term.words[0], native_spelling(term.typed)
    is_latin = script_of(native) == "Latin"
    if is_latin and lexicon.is_everyday(word):
        return
    found = set[str]()
    for form in {native, word} if is_latin else {native}:
        found |= inflections(form, finder.index.words_starting)
    for other in sorted(found):
        spelling = main_spelling(other)
        if not is_latin or _may_be_foreign_forms(word, spelling):
            for each in finder.spelt(other):
                kept = _outside_english_and_german(finder, each) if is_latin else each
                yield from [replace(kept, spelling=spelling)] if len(kept) else []


def _may_be_foreign_forms(word: str, other: str) -> bool:
    """Tell whether two words that share a stem in some language may really be of that language.

    With so many stemmers, one will take Kassel for a case of Kasse, and Morrell for one of Morris.
    """
    shorter, longer = sorted((word, other), key=lambda each: (len(each), each))
    if word == other or lexicon.is_listed(longer) or lexicon.is_everyday(shorter):
        return False
    common = Prefix.similarity(word, other)
    if lexicon.is_english(shorter) or lexicon.is_german(shorter):
        return common == len(shorter) and bool(_PLACE_CASES.search(longer))
    return len(shorter) - common <= parameters.MOST_CHANGED_LETTERS


def _outside_english_and_german(finder: Finder, postings: Postings) -> Postings:
    """Drop the records whose words in the same field show it to be English or German."""
    telling = (each for word in lexicon.TELLING_WORDS for each in finder.spelt(word))
    return postings.not_in(each for each in telling if each.field == postings.field)


def _is_part(finder: Finder, word: str, whole: str) -> bool:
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
    if may_be_a_word and (lexicon.is_everyday(rest) or finder.spelt(rest)):
        return True
    return not is_everyday and (is_long or (len(rest) > 2 and not lexicon.is_english(whole)))
