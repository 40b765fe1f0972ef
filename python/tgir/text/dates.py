"""Reads the dates that archives write, such as "ca. 1938" or "Sommer 1886", as intervals of days.

The text must be a date as a whole. It is stripped of hedges such as "circa", and read as one period
(see `periods`). Failing that, it is read as an open interval ("before 1867"), or split into the two
ends of a range. `date_finding` handles the cells that say other things too.
"""

import re
from functools import lru_cache

from tgir.text import date_words as words
from tgir.text.periods import (
    DAYS_A_YEAR,
    EARLIEST,
    LATEST,
    PART,
    Interval,
    Order,
    hull,
    order_shown,
    periods,
    years,
)

__all__ = [
    "DAYS_A_YEAR",
    "EARLIEST",
    "LATEST",
    "Interval",
    "read_date",
    "read_exact_date",
    "read_widest_date",
    "years",
]

LONGEST_DATE = 120
"""Text of more characters than this is never read as a date."""
# Each end of a range may name its month in a language that is not among the common ones.
MOST_UNKNOWN_WORDS = 2
# The end of a range may leave out so many words and numbers that the other end has.
MOST_BORROWED = 4

HAS_A_PERIOD = re.compile(
    rf"\d\d[][]?\d|(?:1\d|20)[-xu_?]{{2}}|(?:\d\d|\bx[ivx]+|teenth|tieth)(?:{words.NTH})?\.?[ -]?"
    rf"(?:{words.CENTURY}|c)\b|\b(?:{words.CENTURY})\.? (?:x|\d\d)"
)
"""A quick test, which every plain text with a year, decade or century in it passes."""
_BETWEEN = re.compile(rf"\.\.|--|[-/,;|&]| (?:{words.AND}) ")
_OPEN = re.compile(
    rf"(?:{words.BEFORE})[ -](?P<before>.+)|(?:{words.AFTER})[ -](?P<after>.+)"
    rf"|(?:{words.UNTIL}) (?P<until>.+)|(?:{words.SINCE}) (?P<since>.+)"
    rf"|(?P<or_earlier>.+) (?:{words.OR_EARLIER})|(?P<or_later>.+\d.*?) ?(?:{words.OR_LATER})"
)
# Polish and Russian put an abbreviation of "year" after the year.
_HEDGES = re.compile(rf"\b(?:{words.HEDGES})(?:\.|\b|(?=\d))|[][(){{}}?~%]|(?<=\d{{4}}) ?[rg]\.")
# Nobody hedges a month, so "ca. 1905-10" ends in 1910, whereas ISO's 1905-10 is October.
_ROUGH_RANGE = re.compile(r"\b(?:circa|ca|c|um|vers)\.? ?(\d{4})-(\d\d)(?![-\d])")
_REMARK = re.compile(r"(?<=\S) ?\([^()]*\)")
_TOKEN = re.compile(r"[a-z\d]+")
_DECADE_OR_CENTURY = re.compile(
    rf"\d\d00[ '-]{{0,2}}(?:s|er|e\b|tal|luku)|(?:{words.DECADE_BEFORE}) \d\d00|turn of"
)


def read_date(text: str, order: Order = Order.UNKNOWN) -> Interval | None:
    """Return the interval that a catalogue's cell may mean, or None if the cell is not a date.

    Hedges and remarks in parentheses are ignored, so "ca. 1938" is 1938. An ambiguous date spans
    all its readings: unless `order` is given, 3/4/1953 lasts from 4 March to 3 April.
    """
    if len(text) > LONGEST_DATE or not HAS_A_PERIOD.search(text := words.plain(text)):
        return None
    return read_hedged(_REMARK.sub("", text), order)


def read_widest_date(text: str) -> Interval | None:
    """Return all that a date could mean, as an access rule requires, or None if that is unsure.

    "The early 2020s" may reach to the end of the decade. The result is None if `read_date` has
    ignored a remark, as in "1990 (closed until 2040)", and for "the 2000s", which may be a century.
    """
    if not (usual := read_date(text)) or _DECADE_OR_CENTURY.search(text := words.plain(text)):
        return None
    if _REMARK.search(text) and read_hedged(text, Order.UNKNOWN) != usual:
        return None
    widest = read_date(PART.sub("", text)) if PART.search(text) else usual
    return widest and hull([usual, widest])


def read_exact_date(text: str) -> Interval | None:
    """Return the interval that a filter's value means, or None unless it is one unhedged date.

    Unlike `read_date`, this gives None for "ca. 1938", and for 3/4/1953, which could be two days.
    """
    if len(text) > LONGEST_DATE or not HAS_A_PERIOD.search(text := words.plain(text)):
        return None
    found = set(_readings(text, Order.UNKNOWN))
    return found.pop() if len(found) == 1 else None


@lru_cache(4096)
def read_hedged(text: str, order: Order) -> Interval | None:
    """Read plain text as one interval, ignoring hedges. "193?" is the decade."""
    if len(text) > LONGEST_DATE:
        return None
    unknown = (word for word in re.findall("[a-z]+", text) if not words.is_date_word(word))
    if sum(1 for _ in unknown) > MOST_UNKNOWN_WORDS:
        return None
    text = re.sub(r"(?<!\d)(?:\d{3}\?|\d\d\?\?)", lambda found: found[0].replace("?", "x"), text)
    order = order_shown(text) or order  # In "3/4/1953 - 21/4/1953", one end settles the other.
    text = re.sub(r"(?<=\dth) c\b", " century", text)
    text = _ROUGH_RANGE.sub(r"\1/\2", text)
    bare = " ".join(_HEDGES.sub("", text).split()).strip(",; ")
    return hull(_readings(bare, order) or _readings(bare.removesuffix("."), order))


@lru_cache(4096)
def _readings(text: str, order: Order) -> list[Interval]:
    """List every interval that unhedged text may mean, as one date, an open interval or a range."""
    if single := periods(text, order):
        return single
    side = _OPEN.fullmatch(text)
    if side and (found := hull(periods(side[name := str(side.lastgroup)], order))):
        first, last = found
        ends = {"before": (EARLIEST, first - 1), "after": (last + 1, LATEST)}
        ends |= dict.fromkeys(["until", "or_earlier"], (EARLIEST, last))
        return [ends.get(name, (first, LATEST))]
    text = re.sub("^(?:from|von|de|dal|van) ", "", text)
    # Hyphens are tried last, because they also occur inside a single date.
    for cut in sorted(_BETWEEN.finditer(text), key=lambda cut: cut[0] == "-"):
        left, right = text[: cut.start()].strip(), text[cut.end() :].strip()
        if found := _read_open_range(left, right, cut[0], order) or _read_range(left, right, order):
            return [found]
    return []


def _read_open_range(left: str, right: str, between: str, order: Order) -> Interval | None:
    """Read a range that has no end, such as "1935/..", or one that has no start."""
    if right == "present" or (between in ("..", "/", "-", "--") and right in ("", "..", "open")):
        return (starts := hull(periods(left, order))) and (starts[0], LATEST)
    if between in ("..", "/") and left in ("", ".."):
        return (ends := hull(_readings(right, order))) and (EARLIEST, ends[1])
    return None


def _read_range(left: str, right: str, order: Order) -> Interval | None:
    """Read the texts on either side of a separator as the ends of a range, or return None.

    An end that is incomplete borrows from the other, as both do in "July 4-10, 1936". A list of
    dates, such as EDTF's set, is read as the range that covers it.
    """
    if not (left and right):
        return None
    # The "June" of "June, 1951 - August, 1958" must not borrow from beyond its own year.
    before_year = _TOKEN.finditer(re.split(r"\d{4}", right)[0])
    tails = [right[token.end() :] for token in before_year][:MOST_BORROWED]
    starts = _first_period([left, *(left.rstrip(".") + tail for tail in tails)], order)
    if not starts:
        return None
    if not (ends := hull(_readings(right, order))):
        heads = [left[: token.start()] for token in _TOKEN.finditer(left)][:0:-1][:MOST_BORROWED]
        ends = _first_period([head + right for head in heads], order)
        # The 45 of the impossible 1938-02-45 must not become a year that ends a range.
        if not ends or ends[1] - ends[0] > starts[1] - starts[0]:
            return None
    return (starts[0], max(starts[1], ends[1])) if starts[0] <= ends[1] else None


def _first_period(texts: list[str], order: Order) -> Interval | None:
    return next(filter(None, (hull(periods(text, order)) for text in texts)), None)
