"""Word lists from pyspellchecker, which tell a real word from a misspelling or a name."""

import re
from functools import cache, lru_cache
from importlib.metadata import version

import numpy as np

from tgir.arrays import Array
from tgir.runtimes.cache import FileCache
from tgir.search import parameters
from tgir.store.inverted import hashes
from tgir.text.words import spellings

OTHER_LANGUAGES = {"de": "german", "fr": "french", "es": "spanish", "it": "italian", "nl": "dutch"}
_FUNCTION_WORDS = (
    "a an the of in on at by to for from with and or near during around about before after",
    "der die das den dem des ein eine einem einer im am an auf aus bei mit und oder um von vom vor",
    "nach zu zum zur le la les un une du de au aux en et dans sur avec pres",
    "el los las una del con y il lo gli della di nel het een van op met bij",
)
_FUNCTION_WORD_SET = frozenset(" ".join(_FUNCTION_WORDS).split())
_TELLING_WORDS = (
    "the of and with from near between showing street avenue road view house county",
    "die und von vom mit im zum zur aus auf nach bei des blick haus strasse",
)
TELLING_WORDS = " ".join(_TELLING_WORDS).split()
"""Words that are common in English or German catalogues, and rare in other languages."""
_BRITISH = (("our", "or"), ("re(s?)$", r"er\1"), ("is(e|ing|ation)", r"iz\1"), ("grey", "gray"))


def is_english(spelling: str) -> bool:
    """Tell whether this is an English word, or a name that is common in English."""
    return _count(american(spelling), "en") > 0


def is_everyday(spelling: str) -> bool:
    """Tell whether this is a common English word, which a capital would make part of a name."""
    return _count(american(spelling), "en") >= parameters.EVERYDAY_COUNT


def is_very_common(spelling: str) -> bool:
    """Tell whether this English word is too common to be taken for a name without a capital."""
    return _count(american(spelling), "en") >= parameters.VERY_COMMON_COUNT


def is_function_word(spelling: str) -> bool:
    """Tell whether this is an article, conjunction or common preposition of a known language."""
    return spelling in _FUNCTION_WORD_SET


def is_foreign(spelling: str) -> bool:
    """Tell whether this is a word in one of `OTHER_LANGUAGES`."""
    return any(_count(spelling, language) for language in OTHER_LANGUAGES)


def is_german(spelling: str) -> bool:
    """Tell whether this is a German word, or a name that is common in German."""
    return _count(spelling, "de") > 0


def is_listed(spelling: str) -> bool:
    """Tell whether this is a word in English or in one of `OTHER_LANGUAGES`."""
    return is_english(spelling) or is_foreign(spelling)


@lru_cache(1 << 14)
def american(spelling: str) -> str:
    """Return the American spelling of a British word. Any other word is returned as it is."""
    forms = [spelling, *(re.sub(british, theirs, spelling) for british, theirs in _BRITISH)]
    return next((form for form in dict.fromkeys(forms) if _count(form, "en")), spelling)


def load() -> None:
    """Load every word list now, so that no query has to wait for one."""
    for language in ("en", *OTHER_LANGUAGES):
        _words(language)


@lru_cache(1 << 14)
def _count(spelling: str, language: str) -> int:
    words, (wanted,) = _words(language), hashes([spelling])
    at = words["hashes"].searchsorted(wanted, "right") - 1
    return int(words["counts"][at]) if words["hashes"][at] == wanted else 0


@cache
def _words(language: str) -> dict[str, Array]:
    """Return a language's sorted word hashes and their counts, which are cached on disk."""

    def made() -> dict[str, Array]:
        from spellchecker import SpellChecker

        listed = SpellChecker(language).word_frequency.dictionary
        pairs = [(form, count) for word, count in listed.items() for form in spellings(word)]
        found, counts = hashes(form for form, _ in pairs), np.array([count for _, count in pairs])
        order = np.lexsort((counts, found))
        return {"hashes": found[order], "counts": counts[order]}

    return FileCache("words").tensors(f"words-{language}.{version('pyspellchecker')}", made)
