"""Reads the dates that archives write, such as "ca. 1938" or "Sommer 1886", as intervals of days.

Text goes in, and the first and last day that it may mean come out. The text is reduced to
lower-case ASCII, stripped of hedges such as "circa", and matched against patterns for a day, month,
season, year, decade or century. Failing that, it is read as an open interval ("before 1867") or
split into the two ends of a range. The common forms of the Extended Date/Time Format (EDTF) are
among the patterns.
"""

import datetime
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from anyascii import anyascii

# Days are counted as if each month had 31. Only their order matters.
DAYS_A_YEAR = 372
EARLIEST, LATEST = -(10**9), 10**9
"""The day numbers that stand for the missing end of an open interval."""
LONGEST_DATE = 120
"""Text of more characters than this is never read as a date."""

Interval = tuple[int, int]
"""The numbers of a first and a last day, both included. A year starts at year * DAYS_A_YEAR."""

# Each month's names are given in English, German, French, Spanish, Italian and Dutch.
_MONTH_NAMES = (
    "january januar janner janvier enero gennaio januari",
    "february februar fevrier febrero febbraio februari",
    "march marz maerz mrz mars marzo maart",
    "april avril abril aprile",
    "may mai mayo maggio mei",
    "june juni juin junio giugno",
    "july juli juillet julio luglio",
    "august aout agosto augustus",
    "september septembre septiembre settembre",
    "october oktober octobre octubre ottobre",
    "november novembre noviembre",
    "december dezember decembre diciembre dicembre",
)
_MONTHS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_SEASONS = {
    name: months
    for names, months in (
        ("21 spring fruhling fruhjahr printemps", (3, 5)),
        ("22 summer sommer ete", (6, 8)),
        ("23 autumn fall herbst automne", (9, 11)),
        ("24 winter hiver", (1, 12)),
    )
    for name in names.split()
}
_THIRDS = {
    name: third
    for third, names in enumerate(("early anfang debut", "mid mitte milieu", "late ende fin"))
    for name in names.split()
}

_Y, _M, _D = r"(?P<y>1\d{3}|20\d\d)", r"(?P<m>\d\d?)", r"(?P<d>\d\d?)"
_NAME, _NTH = r"(?P<m>[a-z]{3,10})\.?", r"(?:st|nd|rd|th|er|\.)?"
# No time zone is over 14 hours off, so the end of a range, as in "10:00-2040", is not one.
_TIME = (
    r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?: ?(?:z|[-+](?:0\d|1[0-4])(?::?[0134][05])?))?"
)
_DAY_FORMS = [
    re.compile(form)
    for form in (
        rf"{_Y}(?P<s>[-/.:]){_M}(?P=s){_D}(?:[ t]{_TIME})?",
        rf"{_Y}(?P<m>\d\d)(?P<d>\d\d)",
        rf"{_D}\. ?{_M}\. ?{_Y}",
        rf"{_D}(?P<s>[-/]){_M}(?P=s){_Y}(?: {_TIME})?",
        rf"{_M}(?P<s>[-/]){_D}(?P=s){_Y}(?: {_TIME})?",
        rf"{_D}{_NTH}[ -](?:de |of )?{_NAME},?[ -](?:de )?{_Y}",
        rf"{_NAME} {_D}{_NTH},? {_Y}",
        rf"{_Y},?[ -]{_NAME}[ -]{_D}",
    )
]
_MONTH_FORMS = [
    re.compile(form)
    for form in (
        rf"{_Y}[-/](?P<m>\d\d)(?:-(?:00|xx))?",
        rf"{_M}[-/.]{_Y}",
        rf"{_NAME},?[ -](?:de |of )?{_Y}",
        rf"{_Y},?[ -]{_NAME}",
    )
]
_YEAR = re.compile(rf"{_Y}(?:-(?:00|xx)){{0,2}}")
_DECADE = re.compile(r"(?:the |annees )?(1\d\d|20\d)(?:0 ?'?s|0er(?: jahre)?|[xu_-])")
_CENTURY = re.compile(
    rf"(1\d|20)(?:xx|uu|--)|([12]\d){_NTH}e? ?(?:century|jahrhunderts?|jh|siecle)\.?"
)
_THIRD = re.compile(rf"({'|'.join(_THIRDS)})[ -](?:der |des |du )?(.+)")
_SHORT_RANGE = re.compile(rf"{_Y} ?[-/] ?(\d\d)")
_BETWEEN = re.compile(r"\.\.|[-/,;]| (?:to|and|or|bis|und|oder|et|ou|a|tot) ")
_OPEN = re.compile(
    r"(?P<before>before|vor|avant|pre)[ -]|(?P<after>after|nach|apres|post)[ -]"
    r"|(?P<until>not after|until|by|bis) |(?P<since>not before|since|from|ab|seit) "
)
_HEDGES = re.compile(
    r"\b(?:circa|ca|c|about|around|approx(?:imately)?|probably|possibly|between|um|etwa|wohl"
    r"|vermutlich|zwischen|vers|entre|hacia|omstreeks)(?:\.|\b|(?=\d))|[][(){}?~%]"
)
_REMARK = re.compile(r"(?<=\S) ?\([^()]*\)")


def years(first: int, last: int) -> Interval:
    """Return the interval from the start of the year `first` to the end of the year `last`."""
    return first * DAYS_A_YEAR, (last + 1) * DAYS_A_YEAR - 1


def read_date(text: str) -> Interval | None:
    """Return the interval that a catalogue's cell may mean, or None if the cell is not a date.

    Hedges and remarks in parentheses are ignored, so "ca. 1938" is 1938. An ambiguous date spans
    all its readings: 3/4/1953 lasts from 4 March to 3 April.
    """
    if len(text) > LONGEST_DATE or not re.search(r"\d\d", text):
        return None
    return _read_hedged(_REMARK.sub("", _lower_ascii(text)))


def is_read_whole(text: str) -> bool:
    """Tell whether `read_date` accounts for all that a date says, as an access rule requires.

    `read_date` ignores a remark, as in "1990 (closed until 2040)", and takes "the 2000s" for a
    decade though it may be the century. The answer for both is False.
    """
    plain = _lower_ascii(text)
    if re.search(r"\d\d00 ?'?s|\d\d00er", plain):
        return False
    return not _REMARK.search(plain) or _read_hedged(plain) == read_date(text)


def read_exact_date(text: str) -> Interval | None:
    """Return the interval that a filter's value means, or None unless it is one unhedged date.

    Unlike `read_date`, this gives None for "ca. 1938", and for 3/4/1953, which could be two days.
    """
    found = set(_readings(_lower_ascii(text))) if len(text) <= LONGEST_DATE else set()
    return found.pop() if len(found) == 1 else None


def _read_hedged(plain: str) -> Interval | None:
    """Read lower-case ASCII text as one interval, ignoring hedges. "193?" is the decade."""
    bare = " ".join(_HEDGES.sub("", re.sub(r"(?<!\d)(\d{3})\?", r"\1x", plain)).split())
    return _hull(_readings(bare) or _readings(bare.removesuffix(".")))


def _lower_ascii(text: str) -> str:
    return " ".join(anyascii(text).lower().split())


def _hull(intervals: list[Interval]) -> Interval | None:
    """Return the shortest interval that covers all of these, or None if there are none."""
    return (min(intervals)[0], max(last for _, last in intervals)) if intervals else None


@lru_cache(4096)
def _readings(text: str) -> list[Interval]:
    """List every interval that unhedged text may mean, as one date, an open interval or a range."""
    if single := list(_single_periods(text)):
        return single
    if (side := _OPEN.match(text)) and (found := _read_period(text[side.end() :])):
        first, last = found
        ends = {"before": (EARLIEST, first - 1), "after": (last + 1, LATEST)}
        ends |= {"until": (EARLIEST, last), "since": (first, LATEST)}
        return [ends[str(side.lastgroup)]]
    text = text.removeprefix("from ").removeprefix("von ")
    # Hyphens are tried last, because they also occur inside a single date.
    for cut in sorted(_BETWEEN.finditer(text), key=lambda cut: cut[0] == "-"):
        if found := _read_range(text[: cut.start()].strip(), text[cut.end() :].strip(), cut[0]):
            return [found]
    return []


def _read_range(left: str, right: str, between: str) -> Interval | None:
    """Read the text on either side of the separator `between` as a range, or return None.

    One end may be open, as in "1935/..". A start that is incomplete borrows from the end, as in
    "May-June 1938". A list of dates, such as EDTF's set, is read as the range that covers it.
    """
    is_open = between in ("..", "/", "-")
    if not (ends := _hull(_readings(right))):
        starts = _read_period(left)
        return (starts[0], LATEST) if starts and is_open and right in ("", "..") else None
    if left in ("", ".."):
        return (EARLIEST, ends[1]) if is_open and between != "-" else None
    borrowed = f"{left} {ends[0] // DAYS_A_YEAR}", " ".join([left, *right.split()[1:]])
    starts = next(filter(None, map(_read_period, (left, *borrowed))), None)
    return (starts[0], max(starts[1], ends[1])) if starts and starts[0] <= ends[1] else None


def _read_period(text: str) -> Interval | None:
    return _hull(list(_single_periods(text)))


def _single_periods(text: str) -> Iterator[Interval]:
    """Yield each reading of the text as one period, from a day to a century."""
    if found := _YEAR.fullmatch(text):
        yield years(int(found["y"]), int(found["y"]))
    elif found := _DECADE.fullmatch(text):
        yield years(10 * int(found[1]), 10 * int(found[1]) + 9)
    elif found := _CENTURY.fullmatch(text):
        start = 100 * (int(found[1]) if found[1] else int(found[2]) - 1)
        yield years(start, start + 99)
    elif found := _THIRD.fullmatch(text):
        for first, last in _single_periods(found[2]):
            third, length = _THIRDS[found[1]], last - first
            yield first + third * length // 3, first + (third + 1) * length // 3
    elif (found := _SHORT_RANGE.fullmatch(text)) and _is_later_year(found):
        yield years(int(found["y"]), int(found["y"][:2] + found[2]))
    else:
        yield from list(_days(text)) or _months(text)


def _is_later_year(found: re.Match[str]) -> bool:
    """Tell whether two digits after a year end a range, as in 1935-40 and 1908/09.

    With a hyphen, a number up to 12 is ISO's month instead: 1908-09 is September.
    """
    is_month = "-" in found[0] and int(found[2]) <= 12
    return found[2] > found["y"][2:] and not is_month


def _days(text: str) -> Iterator[Interval]:
    """Yield each day of the calendar that the text may mean, as an interval of one day."""
    for found in filter(None, (form.fullmatch(text) for form in _DAY_FORMS)):
        with suppress(ValueError):
            month = _MONTHS.get(found["m"]) or int(found["m"])
            date = datetime.date(int(found["y"]), month, int(found["d"]))
            day = date.year * DAYS_A_YEAR + 31 * (month - 1) + date.day - 1
            yield day, day


def _months(text: str) -> Iterator[Interval]:
    """Yield each month or season of one year that the text may mean."""
    for found in filter(None, (form.fullmatch(text) for form in _MONTH_FORMS)):
        month = int(found["m"]) if found["m"].isdigit() else _MONTHS.get(found["m"], 0)
        first, last = _SEASONS.get(found["m"], (month, month))
        if 1 <= first <= 12:
            start = int(found["y"]) * DAYS_A_YEAR
            yield start + 31 * (first - 1), start + 31 * last - 1
