"""What English words there are. A word that a catalogue lacks is not therefore misspelt."""

import re
from functools import cache, lru_cache

# Of its count in pyspellchecker's list. Most names, and most words of other languages, have less.
EVERYDAY = 1000
_BRITISH = (("our", "or"), ("re(s?)$", r"er\1"), ("is(e|ing|ation)", r"iz\1"), ("grey", "gray"))


def is_known(spelling: str) -> bool:
    """Whether it is an English word, or a name that is common in English."""
    return _count(spelling) > 0


def is_everyday(spelling: str) -> bool:
    """Whether English writes it in lower case, so that a capital makes it part of a name."""
    return _count(spelling) >= EVERYDAY


def american(spelling: str) -> str:
    """The list's spelling of a British word. Any other stays as it is."""
    forms = [spelling, *(re.sub(british, theirs, spelling) for british, theirs in _BRITISH)]
    return next((form for form in forms if form in counts()), spelling)


@cache
def counts() -> dict[str, int]:
    """It takes a tenth of a second to load."""
    from spellchecker import SpellChecker

    return dict(SpellChecker("en").word_frequency.dictionary)


@lru_cache(1 << 14)
def _count(spelling: str) -> int:
    return counts().get(spelling) or counts().get(american(spelling), 0)
