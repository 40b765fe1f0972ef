"""Splits text into words and normalises them, alike for queries and records.

This is the analyser of the keyword search: tokenisation (`words_of`), folding of case, accents and
script (`spellings`), and Snowball stemming (`stem`).
"""

import re
import threading
import unicodedata
from functools import lru_cache

import regex
import Stemmer
from anyascii import anyascii

# These scripts have no spaces between words, or none before endings, so each letter stands as one.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_WORD = regex.compile(
    rf"[[{_UNSPACED}]--\p{{P}}]\p{{M}}*|[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+", regex.V1
)
_ASCII_WORD = re.compile("[A-Za-z0-9]+")
_CODE = re.compile(r"\w+(?:[-/.]\w+)*")
_DIGIT = re.compile(r"\d")
_IS_UNSPACED = regex.compile(f"[{_UNSPACED}]")
_TRANSLITERATED = regex.compile(r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{Nd}\p{Lm}]+")
# Accents, and the vowel points of Hebrew and Arabic. Indic vowel signs are letters, and stay.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670]")
_DIGRAPHS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})

_stemmers = threading.local()


def words_of(text: str) -> list[str]:
    """Split text into runs of letters and digits, keeping their case and accents.

    In a script that has no spaces, such as Chinese or Thai, each letter is a word.
    """
    if text.isascii():
        return _ASCII_WORD.findall(text)
    return _WORD.findall(unicodedata.normalize("NFKC", text))


def spellings(word: str) -> tuple[str, ...]:
    """Return the one or two lower-case, unaccented spellings under which a word is matched.

    Latin, Greek and Cyrillic letters become ASCII. The second spelling writes umlauts and the like
    as two letters, so Köln gives "koln" and "koeln".
    """
    return (word.lower(),) if word.isascii() else _spellings(word)


@lru_cache(1 << 16)
def _spellings(word: str) -> tuple[str, ...]:
    lower = word.casefold()
    return tuple(
        dict.fromkeys(_transliterated(each) for each in (lower, lower.translate(_DIGRAPHS)))
    )


def _transliterated(word: str) -> str:
    """Remove accents and vowel points from a word, and transliterate the scripts that allow it."""
    bare = unicodedata.normalize("NFC", _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", word)))
    latin = _TRANSLITERATED.sub(lambda run: "".join(words_of(anyascii(run[0]))).lower(), bare)
    return latin or word


def stem(spelling: str, language: str = "english") -> str:
    """Return the Snowball stem of a lower-case word, or a number without its leading zeros.

    Spreadsheets drop such zeros, so 0042 has to match 42.
    """
    if spelling.isdigit():
        return spelling.lstrip("0") or "0"
    if not hasattr(_stemmers, language):  # A stemmer is not thread-safe, so each thread has one.
        setattr(_stemmers, language, Stemmer.Stemmer(language, 0))
    return str(getattr(_stemmers, language).stemWord(spelling))


def is_unspaced(word: str) -> bool:
    """Tell whether a word is a letter of a script that has no spaces, such as Chinese or Thai."""
    return not word.isascii() and bool(_IS_UNSPACED.match(word))


def has_digit(text: str) -> bool:
    """Tell whether the text holds a digit, which marks it as a number or a reference code."""
    return bool(_DIGIT.search(text))


def codes_of(text: str) -> list[str]:
    """List the reference codes in the text, each as its normalised words with spaces between.

    A code holds a digit, and may have parts that are joined by "-", "/" or ".". Only whole codes
    are listed: "A1200/5/2" gives "a1200 5 2", and not also "a1200 5".
    """
    found = (code for code in _CODE.findall(text) if has_digit(code))
    return [" ".join(spellings(word)[0] for word in words_of(code)) for code in found]
