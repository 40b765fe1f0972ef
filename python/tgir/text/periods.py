"""Reads a text that names one period: a day, month, season, year, decade or century, or a part."""

import datetime
import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import lru_cache

from tgir.text import date_words as words

# Days are counted as if each month had 31. Only their order matters.
DAYS_A_YEAR = 372
EARLIEST, LATEST = -(10**9), 10**9
"""The day numbers that stand for the missing end of an open interval."""

Interval = tuple[int, int]
"""The numbers of a first and a last day, both included. A year starts at year * DAYS_A_YEAR."""


class Order(IntEnum):
    """Which comes first in a date such as 3/4/1953."""

    UNKNOWN, DAY_FIRST, MONTH_FIRST = range(3)


_Y, _D = r"(?P<y>1\d{3}|20\d\d)", r"(?P<d>\d\d?)"
_NAME, _NTH = r"(?P<m>[a-z]{1,12})\.?", rf"(?:{words.NTH})?\.?"
_OF = rf"(?:(?:{words.OF}) ){{0,2}}"
# No time zone is over 14 hours off, so the end of a range, as in "10:00-2040", is not one.
_TIME = (
    r"(?:,?[ t]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
    r"(?: ?(?:z|[-+](?:0\d|1[0-4])(?::?[0134][05])?))?)?"
)
_EITHER_WAY = rf"(?P<one>\d\d?)(?P<s>[-/. ]) ?(?P<two>\d\d?)(?P=s) ?{_Y}"
_ANY_NUMERIC_DAY = re.compile(rf"(?<!\d){_EITHER_WAY}")
_NUMERIC_DAY = re.compile(_EITHER_WAY + _TIME)
_DAY_FORMS = [
    re.compile(form + _TIME)
    for form in (
        rf"{_Y}(?P<s>[-/.:]) ?(?P<m>\d\d?)(?P=s) ?{_D}",
        rf"{_Y}(?P<m>\d\d)(?P<d>\d\d)",
        rf"{_D}{_NTH}[ ./-](?:de |of |d')?{_NAME},?[ ./-](?:de )?{_Y}",
        rf"{_NAME}[ -]{_D}{_NTH}(?:, ?|[ -]){_Y}",
        rf"{_Y}[,.]?[ .-]{_NAME}[ .-]{_D}{_NTH}",
        rf"{_Y},? {_D}{_NTH} {_NAME}",
    )
]
_MONTH_FORMS = [
    re.compile(form)
    for form in (
        rf"{_Y}[-/](?P<m>\d\d)(?:-00)?",
        rf"{_Y}(?P<m>0\d|1[0-2])00",
        rf"(?:(?:00?|xx)[-/.])?(?P<m>0?\d|1[0-2])[-/.]{_Y}",
        rf"{_NAME},?[ ./-](?:de |of )?{_Y}",
        rf"{_Y}[,.]?[ -]{_NAME}",
    )
]
_YEAR = re.compile(rf"(?:(?:00?|xx)[-/.]){{0,2}}{_Y}(?:(?:-00){{0,2}}|0000)")
# EDTF writes X for a digit that is unknown, and MARC writes u or a hyphen.
_UNSPECIFIED = re.compile(
    r"((?:1\d|20)(?:[\dxu]{2}|\d[-_]|--|__))(?:-([\dxu]{2})(?:-([\dxu]{2}))?)?"
)
_DECADE = re.compile(
    rf"(?:the )?(?P<before>(?:{words.DECADE_BEFORE}) )?(?P<tens>1\d\d|20\d)0"
    rf"(?P<after>(?:[ '-]{{0,2}}(?:{words.DECADE_AFTER}))*)"
)
_NUMBER = rf"(1[1-9]|2[01]|{'|'.join(words.CENTURY_NUMBERS)}){_NTH}"
_CENTURY = re.compile(
    rf"(?:the )?{_NUMBER}[ -]?(?:{words.CENTURY})\.?|(?:{words.CENTURY})\.? {_NUMBER}"
)
_TURN = re.compile(r"turn of (.+)")
PART = re.compile(
    rf"\b(?:the )?(?:(?P<nth>{'|'.join(words.ORDINALS)}){_NTH} ?"
    rf"(?P<fraction>{'|'.join(words.FRACTIONS)})|(?P<third>{'|'.join(words.THIRDS)}))\.?[ -]{_OF}"
)
"""The words that take a part of a period, such as "late" or "first half of the"."""
_SHORT_RANGE = re.compile(rf"{_Y} ?[-/] ?(\d\d)")


def years(first: int, last: int) -> Interval:
    """Return the interval from the start of the year `first` to the end of the year `last`."""
    return first * DAYS_A_YEAR, (last + 1) * DAYS_A_YEAR - 1


def hull(intervals: Iterable[Interval | None]) -> Interval | None:
    """Return the shortest interval that covers all of these, or None if there are none."""
    found = list(filter(None, intervals))
    return (min(found)[0], max(last for _, last in found)) if found else None


def order_shown(text: str) -> Order | None:
    """Return the order of day and month that a text proves, as 21/05/1939 does by its 21.

    It is `UNKNOWN` if the order matters but is not proved, and None if it does not matter.
    """
    pairs = [(int(each["one"]), int(each["two"])) for each in _ANY_NUMERIC_DAY.finditer(text)]
    for one, two in pairs:
        if min(one, two) <= 12 < max(one, two) <= 31:
            return Order.DAY_FIRST if one > two else Order.MONTH_FIRST
    return Order.UNKNOWN if any(one != two for one, two in pairs) else None


@lru_cache(4096)
def periods(text: str, order: Order) -> list[Interval]:
    """List each reading of a plain text as one period. `order` settles a date such as 3/4/1953."""
    if found := _YEAR.fullmatch(text):
        return [years(int(found["y"]), int(found["y"]))]
    if (found := _SHORT_RANGE.fullmatch(text)) and _is_later_year(found):
        return [years(int(found["y"]), int(found["y"][:2] + found[2]))]
    if found := _NUMERIC_DAY.fullmatch(text):
        return _numeric_days(found, order)
    if (found := _UNSPECIFIED.fullmatch(text)) and re.search("[xu_]|-$", text):
        return _unspecified(*found.groups())
    if (found := PART.match(text)) and (whole := _whole_of_part(text[found.end() :], order)):
        return _part(found, whole)
    if (found := _TURN.fullmatch(text)) and (century := _decade_or_century(found[1])):
        return [(century[0] - 10 * DAYS_A_YEAR, century[0] + 10 * DAYS_A_YEAR - 1)]
    if span := _decade_or_century(text):
        return [span]
    return list(_days(text)) or list(_months(text))


def _decade_or_century(text: str) -> Interval | None:
    """Read a decade or a century. "1800s" is the century, but "1900s" is the decade."""
    if found := _CENTURY.fullmatch(text):
        number = found[1] or found[2]
        start = 100 * ((words.CENTURY_NUMBERS.get(number) or int(number)) - 1)
        return years(start, start + 99)
    if not ((found := _DECADE.fullmatch(text)) and (found["before"] or found["after"])):
        return None
    start, ending = 10 * int(found["tens"]), found["after"].strip(" '-")
    is_century = ending.startswith(("tal", "luku")) or (ending == "s" and start < 1900)
    return years(start, start + (99 if is_century and start % 100 == 0 else 9))


def _whole_of_part(text: str, order: Order) -> Interval | None:
    if PART.match(text):  # "Mid-late 1930s" is a range, and no part of a part.
        return None
    # Nobody says "the late 1900s" of the years around 1908.
    return years(1900, 1999) if re.fullmatch("1900 ?'?s", text) else hull(periods(text, order))


def _part(found: re.Match[str], whole: Interval) -> list[Interval]:
    """Cut the third, half or quarter that `PART` has found out of a whole period."""
    if found["third"]:
        nth, parts = words.THIRDS[found["third"]], 3
    else:
        nth, parts = words.ORDINALS[found["nth"]], words.FRACTIONS[found["fraction"]]
    start, length = whole[0], whole[1] - whole[0] + 1
    if nth >= parts or length < parts:
        return []
    nth %= parts
    return [(start + nth * length // parts, start + (nth + 1) * length // parts - 1)]


def _unspecified(year: str, month: str | None, day: str | None) -> list[Interval]:
    """Read a date with unknown digits as the interval from the least to the greatest filling."""

    def filled(digit: str) -> int:
        texts = (re.sub(r"\D", digit, part or "xx") for part in (year, month, day))
        y, m, d = map(int, texts)
        return y * DAYS_A_YEAR + 31 * (min(max(m, 1), 12) - 1) + min(max(d, 1), 31) - 1

    return [] if month and month.isdigit() and int(month) > 12 else [(filled("0"), filled("9"))]


def _is_later_year(found: re.Match[str]) -> bool:
    """Tell whether two digits after a year end a range, as in 1935-40 and 1908/09.

    With a hyphen, a number up to 12 is ISO's month instead: 1908-09 is September.
    """
    is_month = "-" in found[0] and int(found[2]) <= 12
    return found[2] > found["y"][2:] and not is_month


def _numeric_days(found: re.Match[str], order: Order) -> list[Interval]:
    """Read a day and a month that may stand either way round. With dots, the day leads."""
    year, one, two = (int(found[name]) for name in ("y", "one", "two"))
    day_first, month_first = _real_day(year, two, one), _real_day(year, one, two)
    if order == Order.MONTH_FIRST:
        return month_first or day_first
    if order == Order.DAY_FIRST or found["s"] == ".":
        return day_first or month_first
    return day_first + month_first


def _days(text: str) -> Iterator[Interval]:
    """Yield each day of the calendar that the text may mean, as an interval of one day."""
    for found in filter(None, (form.fullmatch(text) for form in _DAY_FORMS)):
        for month in words.months_named(found["m"]):
            yield from _real_day(int(found["y"]), month, int(found["d"]))


def _months(text: str) -> Iterator[Interval]:
    """Yield each month or season of one year that the text may mean."""
    for found in filter(None, (form.fullmatch(text) for form in _MONTH_FORMS)):
        start, name = int(found["y"]) * DAYS_A_YEAR, found["m"]
        season = words.SEASONS.get(name)
        for first, last in [season] if season else [(m, m) for m in words.months_named(name)]:
            yield start + 31 * (first - 1), start + 31 * last - 1


def _real_day(year: int, month: int, day: int) -> list[Interval]:
    """Return a list of that one day, or an empty list if the calendar has no such day."""
    try:
        datetime.date(year, month, day)
    except ValueError:
        return []
    number = year * DAYS_A_YEAR + 31 * (month - 1) + day - 1
    return [(number, number)]
