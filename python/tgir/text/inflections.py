# ruff: noqa: RUF001 (The prefixes are meant to be Arabic and Hebrew.)
"""Finds a word's other forms in a vocabulary, for languages beyond those that have a word list.

A catalogue does not say which language a cell is in, so the stems of all languages cannot be
indexed. Instead, the vocabulary's words that start like a query's word are stemmed when it is asked
for, by each Snowball stemmer for its script. Arabic and Hebrew also attach words at the front.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache

import regex
import Stemmer

from tgir.text.words import stemmer

SHORTEST_STEM = 3
LONGEST_ENDING = 7
"""The most letters that endings add to a stem. It spares stemming a vocabulary's compounds."""

_LANGUAGES = {
    "Latin": """basque catalan czech danish esperanto estonian finnish hungarian indonesian irish
        lithuanian norwegian polish portuguese romanian serbian sesotho swedish turkish""",
    "Cyrillic": "russian serbian",
    "Greek": "greek",
    "Arabic": "arabic persian",
    "Hebrew": "yiddish",  # It knows the plurals of Hebrew's masculine nouns.
    "Armenian": "armenian",
    "Devanagari": "hindi nepali",
    "Tamil": "tamil",
}
_SCRIPT = regex.compile("|".join(rf"(?P<{script}>\p{{{script}}})" for script in _LANGUAGES))
# The article, alone or after a conjunction or preposition.
_ARTICLES = {"Arabic": "ال وال بال كال فال لل ولل وبال", "Hebrew": "ה וה מה שה ומה"}
# Conjunctions and prepositions. Many words merely start with one of these letters.
_PARTICLES = {"Arabic": "و ب ل وب ول", "Hebrew": "ו ב ל מ וב ול ומ"}

WordsStarting = Callable[[str], Iterable[str]]
"""A function that gives the words of a vocabulary that start with some letters."""


def script_of(word: str) -> str:
    """Name the script of a word's first letter, or return "" if no stemmer knows it."""
    found = _SCRIPT.match(word)
    return str(found.lastgroup) if found else ""


def inflections(word: str, words_starting: WordsStarting) -> set[str]:
    """Return the words of a vocabulary that some language takes for forms of a lower-case word."""
    script, found = script_of(word), set[str]()
    articles, particles = (each.get(script, "").split() for each in (_ARTICLES, _PARTICLES))
    prefixes, words_starting = ["", *articles, *particles], cache(words_starting)
    for own in filter(word.startswith, prefixes):
        base = word.removeprefix(own)
        for theirs in prefixes:
            # The shorter the rest, the likelier that a first letter only looks like a prefix:
            # מלון is a hotel, and בלון a balloon.
            doubts = (own in particles) + (theirs in particles)
            if len(base) >= SHORTEST_STEM - 1 + doubts:
                found.update(_with_endings(theirs, base, script, words_starting))
    return found - {word}


def _with_endings(
    prefix: str, base: str, script: str, words_starting: WordsStarting
) -> Iterator[str]:
    """Yield the vocabulary's words that are `prefix`, followed by `base` or another case of it."""
    if prefix + base in words_starting(prefix + base):
        yield prefix + base
    for language in _languages(script):
        # A stemmer may cut a dictionary form too short, as the Russian one does "вокзал" but not
        # "вокзале". So a word also matches the other's stem as it stands.
        own = {base, stem := stemmer(language).stemWord(base)}
        if len(stem) >= SHORTEST_STEM:
            # A stem's last letter may change, as in Finnish "kirkko" and "kirkossa".
            start = prefix + base[: max(len(stem) - 1, SHORTEST_STEM)]
            longest = len(prefix) + len(stem) + LONGEST_ENDING
            rests = [each[len(prefix) :] for each in words_starting(start) if len(each) <= longest]
            for rest, theirs in zip(rests, stemmer(language).stemWords(rests), strict=True):
                if rest in own or theirs in own:
                    yield prefix + rest


@cache
def _languages(script: str) -> list[str]:
    """List the languages of a script for which the installed PyStemmer has a stemmer."""
    return [each for each in _LANGUAGES.get(script, "").split() if each in Stemmer.algorithms()]
