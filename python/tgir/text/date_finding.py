"""Finds the dates in a cell that says more, such as "n.d. [1935]" or "1934 [i.e. 1935]".

Corrections are applied, and numbers that are plainly something else are blanked out. Each run of
numbers and date words is then read as far as it goes, or at least gives its years. This suits only
a column that is known to hold dates: in any other, a year is just a part of the text.
"""

import re
from collections.abc import Iterator

from tgir.text import date_words as words
from tgir.text.dates import HAS_A_PERIOD, read_hedged
from tgir.text.periods import Interval, Order, hull, years

# A cell with more characters than this, or more words, is prose, and is not searched for dates.
LONGEST_CELL, MOST_WORDS = 500, 16
MOST_WORDS_IN_A_DATE = 10

_YEAR = re.compile(r"(?<!\d)(?:1[4-9]|20)\d\d(?!\d)")
_YEAR_AND_MONTH = re.compile(r"^(1[89]\d\d|20\d\d)(0[1-9]|1[0-2])$")
_SHORT_CENTURY = re.compile(r"\bc(1[6-9]|20)(?:th)?\b(?![-?_])|\b(1[6-9]|20) ?c\b")  # C19 or 19C.
_GLUED = re.compile(r"(?<![a-z])(?:c|ca|um|[a-z]{3,})(?=\d{4})")
_CORRECTION = re.compile(
    r"[,[( ]+(?:i\. ?e\.?|ie|recte|vielmehr|richtig|eigentlich|d\. ?h\.)[,:]? ([^])]+)[])]?"
)
_UNITS = "mm|cm|m|km|ft|feet|inch|inches|px|pixels?|dpi|ppi|[kmg]b|bytes|kg|items|pages|pp"
_UNITS += r"|photos|photographs|prints|negatives|b\.? ?c\.?(?:e\.?)?|v\. ?chr|av\. ?j|a\. ?c"
_OTHER_NUMBERS = re.compile(
    r"\d[\d.,]* ?[x*] ?\d[\d.,]*"  # A size.
    rf"|\d[\d.,-]* ?(?:{_UNITS})\b"
    r"|(?:[#$]|\b(?:no|nr|number|inv|neg|negative|box|folder|item|ref|acc)\b)[.: ]*\d[\d./-]*"
    r"|^[-+][\d.,]+$"  # A signed number, and then a decimal one that is no month, as 06.1938 is.
    r"|(?<![\d.,])(?!(?:0\d|1[0-2])\.\d{4}\b)(?:\d+\.\d+|\d{1,3},\d{4,}|\d+,\d{1,3})(?![.,]?\d)"
    r"|\S*://\S*|\b[a-z]+_?\d{3}\S*"  # An address, or a code such as A1938.
)
_LATER_EVENT = re.compile(
    r"\b(?:(?:re)?print(?:ed)?|copied|scanned|digiti[sz]ed|(?:neu)?abzug|digitalisiert|tirage)\b"
)
# A hyphen beside a word that was cut out does not open a range, but "193-" is a decade.
_LOOSE_ENDS = re.compile(r"^[-/.,:\"' ]+|(?:(?<=\d{4})|(?<=[a-z]))[-/,:\"' ]+$")
_UNDATED = re.compile(
    r"\W*(?:n\W*[da]|s\W*[dfa]|o\W*[dj]|z\W*[dj]|b\W*d|u\W*a|undated|not dated|no date|none|null"
    r"|(?:date )?unknown(?: dates?)?|undatiert|unbekannt|ohne (?:datum|jahr)|sans date|non datee?"
    r"|(?:date )?inconnue?|sin fecha|senza data|sem data|ongedateerd|onbekend|[0xu\W]*)\W*"
)


def find_date(text: str, order: Order = Order.UNKNOWN) -> Interval | None:
    """Return the interval that covers the dates in a cell, or None if it plainly has none.

    `order` settles a date such as 3/4/1953.
    """
    if len(text) > LONGEST_CELL or sum(map(str.isalpha, text.split())) > MOST_WORDS:
        return None
    text = _SHORT_CENTURY.sub(r"\1\2th century", words.plain(text))
    if not HAS_A_PERIOD.search(text):
        return None
    text = _YEAR_AND_MONTH.sub(r"\1-\2", _GLUED.sub(_unglued, _corrected(text)))
    text = _OTHER_NUMBERS.sub("|", text)
    # In "1938, printed 1970", only the first year is the photograph's.
    for clauses in (_LATER_EVENT.split(text)[:1], [text]):
        runs = (run for clause in clauses for run in _runs(clause))
        if found := hull(date for run in runs for date in _dates_in(run.split(), order)):
            return found
    return None


def says_undated(text: str) -> bool:
    """Tell whether a cell only says that there is no date, as "n.d." and "unknown" do."""
    return len(text) < 40 and bool(_UNDATED.fullmatch(words.plain(text)))


def _corrected(text: str) -> str:
    """Apply a cataloguer's correction: "5 June 1934 [i.e. 1935]" becomes "5 June 1935"."""
    if not (found := _CORRECTION.search(text)):
        return text
    before, right, after = text[: found.start()], found[1].strip(" .?"), text[found.end() :]
    for shape in (r"\d{4}", r"\d\d?", r"[a-z]+"):
        if re.fullmatch(shape, right) and (wrong := list(re.finditer(rf"\b{shape}\b", before))):
            return before[: wrong[-1].start()] + right + before[wrong[-1].end() :] + after
    return right + after if HAS_A_PERIOD.search(right) else text


def _unglued(word: re.Match[str]) -> str:
    """Part a date word from the year that follows it, so that "pre1900" is taken for no code."""
    return f" {word[0]} " if words.is_date_word(word[0]) else word[0]


def _runs(text: str) -> list[str]:
    """Cut a text at each word that is no part of a date, and list the pieces that may hold one."""
    text = re.sub("[a-z]+", lambda word: word[0] if words.is_date_word(word[0]) else "|", text)
    return list(filter(HAS_A_PERIOD.search, re.split(r"[|;()]", text)))


def _dates_in(tokens: list[str], order: Order) -> Iterator[Interval]:
    """Yield the longest dates in a run from left to right, and the years of what is left over."""
    start = 0
    while start < len(tokens):
        for end in range(min(len(tokens), start + MOST_WORDS_IN_A_DATE), start, -1):
            text = _LOOSE_ENDS.sub("", " ".join(tokens[start:end]))
            if date := read_hedged(text, order):
                yield date
                start = end
                break
        else:
            yield from (years(int(year), int(year)) for year in _YEAR.findall(tokens[start]))
            start += 1
