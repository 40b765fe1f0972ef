"""Splits text into words and normalises them, alike for queries and records.

This is the analyser of the keyword search: tokenisation (`words_of`), folding of case, accents and
script (`spellings`), and Snowball stemming (`stem`).
"""

import re
import threading
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import regex
import Stemmer
from anyascii import anyascii

APOSTROPHES = frozenset("'`\u2018\u2019")
SHORTEST_FUSED_CODE = 7
"""The length from which a code is known without the marks between its numbers. 1/23 is not 123."""

# These scripts have no spaces between words, or none before endings, so each letter stands as one.
_UNSPACED = (
    r"\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Hangul}\p{Yi}\p{Thai}\p{Lao}\p{Khmer}"
    r"\p{Myanmar}\p{Tai_Tham}\p{Tai_Le}\p{New_Tai_Lue}\p{Javanese}\p{Balinese}ー"
)
_WORD = regex.compile(
    rf"([[{_UNSPACED}]--\p{{P}}]\p{{M}}*|[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+)", regex.V1
)
_ASCII_WORD = re.compile("([A-Za-z0-9]+)")
# A soft hyphen takes its line break with it. Persian's non-joiner stays, as it parts two words.
_INVISIBLE = regex.compile(
    r"\u00ad(?:\r?\n)?|(?!(?<=\p{Arabic})\u200c)\p{Default_Ignorable_Code_Point}"
)
_SPACE_IN_INITIALS = re.compile(r"\. (?<=(?<![\w.'\u2019])[^\W\d_]\. )(?=[^\W\d_]\.(?!\w))")
_CODE = re.compile(r"\w+(?:[-/.\u2010-\u2013]\w+)*")
_SPACE_BESIDE_A_LETTER = re.compile(r"(?<!\d) | (?!\d)")
_DIGIT = re.compile(r"\d")
_IS_UNSPACED = regex.compile(f"[{_UNSPACED}]")
_TRANSLITERATED = regex.compile(r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{Nd}\p{Lm}]+")
# Accents, and the vowel points of Hebrew and Arabic. Indic vowel signs are letters, and stay.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670]")
_DIGRAPHS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
# Writers of Arabic, and Persian keyboards, put these letters for each other: the two yehs and alef
# maksura, the two kafs, teh marbuta and heh, and two alefs.
_ARABIC_VARIANTS = str.maketrans("\u0649\u06cc\u06a9\u0629\u0671", "\u064a\u064a\u0643\u0647\u0627")
# Russian's yo is mostly printed without its dots, and its stress marks only in dictionaries.
_CYRILLIC_VARIANTS = str.maketrans({"\u0451": "\u0435", "\u0301": None})
_KEEPS_ITS_MARKS = regex.compile(r"[\p{Latin}\p{Cyrillic}]")

_stemmers = threading.local()


class Piece(NamedTuple):
    """A word, with the punctuation that follows it."""

    word: str
    after: str


def words_of(text: str) -> list[str]:
    """Split text into runs of letters and digits, keeping their case and accents.

    In a script that has no spaces, such as Chinese or Thai, each letter is a word. Invisible
    characters, such as soft hyphens, are dropped.
    """
    return _ASCII_WORD.findall(text) if text.isascii() else _WORD.findall(_visible(text))


def chunks_of(text: str) -> list[str]:
    """Split text at its spaces, but for those inside a run of initials, such as "Y. M. C. A."."""
    return _SPACE_IN_INITIALS.sub(".", text if text.isascii() else _visible(text)).split()


def pieces_of(chunk: str) -> list[Piece]:
    """Split one of `chunks_of` into its words, each with the punctuation that follows it."""
    parts = (_ASCII_WORD if chunk.isascii() else _WORD).split(chunk)
    return list(map(Piece, parts[1::2], parts[2::2]))


def _visible(text: str) -> str:
    # NFKC would turn an acute accent that was typed for an apostrophe into a space and a mark.
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", text).replace("\u00b4", "'"))


def spellings(word: str) -> tuple[str, ...]:
    """Return the one or two lower-case, unaccented spellings under which a word is matched.

    Latin, Greek and Cyrillic letters become ASCII. The second spelling writes umlauts and the like
    as two letters, so Köln gives "koln" and "koeln".
    """
    return (word.lower(),) if word.isascii() else _spellings(word)


def main_spelling(word: str) -> str:
    """Return the first of a word's spellings, by which it is looked up: "Köln" gives "koln"."""
    return spellings(word)[0]


def native_spelling(word: str) -> str:
    """Return a word in lower case, but in its own letters, as its language's stemmer needs it."""
    if word.isascii():
        return word.lower()
    if _KEEPS_ITS_MARKS.match(word):
        return word.replace("\u0130", "i").casefold().translate(_CYRILLIC_VARIANTS)
    return _unmarked(word.casefold()) or word


@lru_cache(1 << 16)
def _spellings(word: str) -> tuple[str, ...]:
    lower = word.casefold()
    return tuple(
        dict.fromkeys(_transliterated(each) for each in (lower, lower.translate(_DIGRAPHS)))
    )


def _unmarked(word: str) -> str:
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", bare).translate(_ARABIC_VARIANTS)


def _transliterated(word: str) -> str:
    """Remove accents and vowel points from a word, and transliterate the scripts that allow it."""
    bare = _unmarked(word)
    latin = _TRANSLITERATED.sub(lambda run: "".join(words_of(anyascii(run[0]))).lower(), bare)
    return latin or word


def stem(spelling: str, language: str = "english") -> str:
    """Return the Snowball stem of a lower-case word, or a number without its leading zeros.

    Spreadsheets drop such zeros, so 0042 has to match 42.
    """
    if spelling.isdigit():
        return spelling.lstrip("0") or "0"
    return str(stemmer(language).stemWord(spelling))


def stemmer(language: str) -> Any:
    """Return this thread's Snowball stemmer for a language. A stemmer is not thread-safe."""
    if not hasattr(_stemmers, language):
        setattr(_stemmers, language, Stemmer.Stemmer(language, 0))
    return getattr(_stemmers, language)


def is_unspaced(word: str) -> bool:
    """Tell whether a word is a letter of a script that has no spaces, such as Chinese or Thai."""
    return not word.isascii() and bool(_IS_UNSPACED.match(word))


def has_digit(text: str) -> bool:
    """Tell whether the text holds a digit, which marks it as a number or a reference code."""
    return bool(_DIGIT.search(text))


def code_of(words: Iterable[str]) -> str:
    """Spell some words as a reference code, in which only the breaks between numbers count.

    "C-29105" and "C29105" both give "c29105", and "A 1200/5/2" gives "a1200 5 2".
    """
    return _SPACE_BESIDE_A_LETTER.sub("", " ".join(map(main_spelling, words)))


def codes_of(text: str) -> list[str]:
    """List the reference codes in the text, as `code_of` spells them.

    A code holds a digit, and may have parts that are joined by "-", "/" or ".". Only whole codes
    are listed: "A1200/5/2" gives "a1200 5 2", and not also "a1200 5".
    """
    return [code_of(words_of(code)) for code in _CODE.findall(text) if has_digit(code)]


def fused(code: str) -> str | None:
    """Return a code without the breaks between its numbers, or None if it is too short for that."""
    whole = code.replace(" ", "")
    return whole if whole == code or len(whole) >= SHORTEST_FUSED_CODE else None


def initials_code(letters: Iterable[str]) -> str:
    """Return the code that "YMCA" and "Y.M.C.A." share, given the letters of either."""
    return ".".join("".join(map(main_spelling, letters)))
