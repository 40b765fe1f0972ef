"""What words there are, by pyspellchecker's lists. A word that no record has may be right."""

import re
from functools import cache, lru_cache
from importlib.metadata import version

import numpy as np

from tgir.arrays import Array
from tgir.runtimes.cache import FileCache
from tgir.store.inverted import hashes
from tgir.text.words import spellings

# Of its count in the English list. Most names, and most words of other languages, have less.
EVERYDAY = 1000
OTHER_LANGUAGES = {"de": "german", "fr": "french", "es": "spanish", "it": "italian", "nl": "dutch"}
_BRITISH = (("our", "or"), ("re(s?)$", r"er\1"), ("is(e|ing|ation)", r"iz\1"), ("grey", "gray"))


def is_english(spelling: str) -> bool:
    """Whether it is an English word, or a name that is common in English."""
    return _count(american(spelling), "en") > 0


def is_everyday(spelling: str) -> bool:
    """Whether English writes it in lower case, so that a capital makes it part of a name."""
    return _count(american(spelling), "en") >= EVERYDAY


def is_foreign(spelling: str) -> bool:
    """Whether one of the other languages has it."""
    return any(_count(spelling, language) for language in OTHER_LANGUAGES)


@lru_cache(1 << 14)
def american(spelling: str) -> str:
    """The list's spelling of a British word. Any other stays as it is."""
    forms = [spelling, *(re.sub(british, theirs, spelling) for british, theirs in _BRITISH)]
    return next((form for form in dict.fromkeys(forms) if _count(form, "en")), spelling)


def load() -> None:
    """Now, and not in a query."""
    for language in ("en", *OTHER_LANGUAGES):
        _words(language)


@lru_cache(1 << 14)
def _count(spelling: str, language: str) -> int:
    words, (wanted,) = _words(language), hashes([spelling])
    at = words["hashes"].searchsorted(wanted, "right") - 1
    return int(words["counts"][at]) if words["hashes"][at] == wanted else 0


@cache
def _words(language: str) -> dict[str, Array]:
    """Reading a list takes up to a second, so its hashes are kept on disk."""

    def made() -> dict[str, Array]:
        from spellchecker import SpellChecker

        listed = SpellChecker(language).word_frequency.dictionary
        pairs = [(form, count) for word, count in listed.items() for form in spellings(word)]
        found, counts = hashes(form for form, _ in pairs), np.array([count for _, count in pairs])
        order = np.lexsort((counts, found))
        return {"hashes": found[order], "counts": counts[order]}

    return FileCache("words").tensors(f"words-{language}.{version('pyspellchecker')}", made)
