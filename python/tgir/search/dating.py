"""Comparing the records' dates with the period that a request asks for."""

import calendar
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tgir.arrays import Mask
from tgir.search.text import Keywords
from tgir.store import Filter, Reader
from tgir.store.filters import Between
from tgir.store.inverted import CAPTION, word_term
from tgir.text.dates import DAYS_A_YEAR, EARLIEST, LATEST, Interval
from tgir.text.requests import TypedPeriod
from tgir.text.requests.periods import FIRST_PLAIN_YEAR, LAST_PLAIN_YEAR

_DAYS_A_MONTH = DAYS_A_YEAR // 12


class Dating(NamedTuple):
    """The records, as masks by key, by how they stand to a period. Each is in just one."""

    within: Mask
    overlapping: Mask
    """Those whose date is vague enough to lie on either side, as the 1950s do for 1954."""
    mentioning: Mask
    """Those that have no date in the period, but whose text names it or one of its years."""
    undated: Mask
    outside: Mask


def has_dates(reader: Reader) -> bool:
    """Tell whether the reader can see any record's date."""
    return bool(reader.count() and reader.having("date").any())


def date_records(reader: Reader, period: TypedPeriod) -> Dating:
    """Sort the visible records by their role `date`, and failing that by their captions' years."""
    visible, dated, (first, last) = reader.inverted.visible, reader.having("date"), period.days

    def overlapping(days: Interval) -> Mask:
        is_possible = dated.any() and days[0] <= days[1]
        return dated & _passing(reader, as_range(days)) if is_possible else np.zeros_like(dated)

    inside = overlapping(period.days)
    beyond = overlapping((EARLIEST, first - 1)) | overlapping((last + 1, LATEST))
    years = range(FIRST_PLAIN_YEAR, LAST_PLAIN_YEAR + 1)
    own_years = [year for year in years if first // DAYS_A_YEAR <= year <= last // DAYS_A_YEAR]
    mentioning = _captioned_with(reader, own_years) & ~dated
    words = Keywords(reader.inverted, period.typed, correct=False)
    if period.may_be_words:
        mentioning |= words.holders([term for term in words.terms if term.is_content])
    elif len(own_years) == 1:
        mentioning |= Keywords(reader.inverted, str(own_years[0])).phrase_holders() & ~dated
    mentioning &= ~inside
    # Beside real dates, a caption's number is too often an address to put a record outside.
    has_year = dated if dated.any() else _captioned_with(reader, years)
    rest = visible & ~inside & ~mentioning
    return Dating(inside & ~beyond, inside & beyond, mentioning, rest & ~has_year, rest & has_year)


def as_range(days: Interval) -> Between:
    """Return an interval as a filter's range, whose ends are years wherever that is exact."""
    first, last = days
    return Between(
        None if first == EARLIEST else _bound(first, is_start=True),
        None if last == LATEST else _bound(last, is_start=False),
    )


def label_of(period: TypedPeriod) -> str:
    """Name a period for a reader: by its two ends, or as it was typed if one of them is open."""
    between = as_range(period.days)
    if between.low is None or between.high is None:
        return period.typed
    return "\u2013".join(dict.fromkeys(map(str, (between.low, between.high))))


def _bound(day_number: int, is_start: bool) -> int | str:
    """Write a first or last day as a year, a month or a day. Day numbers give each month 31."""
    year, rest = divmod(day_number, DAYS_A_YEAR)
    month, day = (each + 1 for each in divmod(rest, _DAYS_A_MONTH))
    length = calendar.monthrange(year, month)[1]
    if is_start and day > length:
        month, day = month + 1, 1
    if day != 1 if is_start else day < length:
        return f"{year}-{month:02}-{day:02}"
    return year if month == (1 if is_start else 12) else f"{year}-{month:02}"


def _passing(reader: Reader, test: Between) -> Mask:
    passing = reader.passing(Filter.of({"date": test}))
    assert passing is not None
    return passing


def _captioned_with(reader: Reader, years: Iterable[int]) -> Mask:
    """Return the records whose captions hold one of these years, or the decade that it starts."""
    years = tuple(years)

    def holders() -> Mask:
        decades = (f"{year}{end}" for year in years if year % 10 == 0 for end in ("s", "er"))
        found = np.zeros_like(reader.inverted.visible)
        for word in (*map(str, years), *decades):
            for each in reader.inverted.postings(word_term(word), CAPTION):
                found[each.keys] = True
        return found

    return reader.remembered(("years", years), holders)
