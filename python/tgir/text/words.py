"""Text as words, in the forms in which a query and a record compare."""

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
    """As they are written."""
    if text.isascii():
        return _ASCII_WORD.findall(text)
    return _WORD.findall(unicodedata.normalize("NFKC", text))


def spellings(word: str) -> tuple[str, ...]:
    """Without case or accents, and mostly in ASCII. Köln is both "koln" and "koeln"."""
    return (word.lower(),) if word.isascii() else _spellings(word)


@lru_cache(1 << 16)
def _spellings(word: str) -> tuple[str, ...]:
    small = word.casefold()
    return tuple(dict.fromkeys(_plain(each) for each in (small, small.translate(_DIGRAPHS))))


def _plain(word: str) -> str:
    bare = unicodedata.normalize("NFC", _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", word)))
    latin = _TRANSLITERATED.sub(lambda run: "".join(words_of(anyascii(run[0]))).lower(), bare)
    return latin or word


def stem(spelling: str, language: str = "english") -> str:
    """By Snowball. A number loses its leading zeros, as spreadsheets drop them."""
    if spelling.isdigit():
        return spelling.lstrip("0") or "0"
    if not hasattr(_stemmers, language):  # a stemmer serves one thread
        setattr(_stemmers, language, Stemmer.Stemmer(language, 0))
    return str(getattr(_stemmers, language).stemWord(spelling))


def is_unspaced(word: str) -> bool:
    """Whether it is a letter of a script such as Chinese or Thai."""
    return not word.isascii() and bool(_IS_UNSPACED.match(word))


def has_digit(text: str) -> bool:
    """Then it is a number or a reference, and is never corrected or taken apart."""
    return bool(_DIGIT.search(text))


def codes_of(text: str) -> list[str]:
    """Its whole references. "A1200/5" is one, and is not found so in "A1200/5/2"."""
    found = (code for code in _CODE.findall(text) if has_digit(code))
    return [" ".join(spellings(word)[0] for word in words_of(code)) for code in found]
