"""Fields of dates. Each date is an interval of days, so "1930s" overlaps "May 1938"."""

import re
from collections.abc import Sequence

import numpy as np

from tgir.arrays import Array, Ints, Mask
from tgir.store.filters import Between
from tgir.store.inverted.field_types.base import (
    FieldType,
    RangeMatch,
    RangeProof,
    inapplicable_range,
)
from tgir.store.inverted.field_types.numbers import NumberType
from tgir.store.inverted.field_values import FieldValues
from tgir.text.dates import DAYS_A_YEAR, EARLIEST, LATEST, is_read_whole, read_date, read_exact_date

FIRST_LIKELY_YEAR, LAST_LIKELY_YEAR = 1400, 2200
_DATE_FIELD = re.compile(r"date|dati|datum|year|jahr|ann[ée]e|fecha|período?|period")
_TIME_OF_DAY = re.compile(r"[ t](?!00:00(:00)?$)\d\d?:\d\d")
_BIN_YEARS = [step * 10**power for power in range(5) for step in (1, 2, 5)]


class DateType(FieldType):
    """Values as intervals of days."""

    name = "date"

    def __init__(self, values: FieldValues) -> None:
        super().__init__(values)
        self._first, self._last = values.arrays["first_days"], values.arrays["last_days"]
        self._is_dated: Mask = self._first <= self._last
        self._is_whole: Mask = values.arrays["is_whole_date"] > 0

    @staticmethod
    def read(texts: Sequence[str], has_digits: Sequence[bool]) -> dict[str, Array]:
        """Store each value's first and last day, and whether they account for all of its text.

        A value that is no date gets a last day before its first.
        """
        first, last = np.ones(len(texts), np.int32), np.zeros(len(texts), np.int32)
        is_whole = np.zeros(len(texts), np.uint8)
        for at in np.flatnonzero(has_digits).tolist():
            if days := read_date(texts[at]):
                (first[at], last[at]), is_whole[at] = days, is_read_whole(texts[at])
        return {"first_days": first, "last_days": last, "is_whole_date": is_whole}

    def fits(self) -> bool:
        """Tell whether most cells are likely dates, or any is one in a field named for dates."""
        if _DATE_FIELD.search(self.values.name):
            return bool(self._is_dated.any())
        return self._reads_most(self._is_dated & (self._last >= FIRST_LIKELY_YEAR * DAYS_A_YEAR))

    def respellings(self, texts: frozenset[str], wholly: bool) -> Mask | None:
        """Find the values that name the same single day as one of these texts."""
        if not self._is_dated.any():
            return None
        spans = (read_exact_date(t) for t in texts if not (t.isdigit() or _TIME_OF_DAY.search(t)))
        days = [span[0] for span in spans if span and span[0] == span[1]]
        is_same_day: Mask = (self._first == self._last) & np.isin(self._first, days)
        return is_same_day & self._is_whole if wholly else is_same_day

    def covered_by(self, texts: frozenset[str]) -> Mask:
        """Find the dates that overlap any month, year or decade that these texts name."""
        spans = [span for span in map(read_exact_date, texts) if span and span[0] < span[1]]
        firsts, lasts = np.array([(EARLIEST - 1, EARLIEST - 1), *sorted(spans)]).T
        # Of the spans that begin before a date ends, the one that ends last must reach the date.
        begun = firsts.searchsorted(self._last, "right") - 1
        return np.asarray(self._is_dated & (np.maximum.accumulate(lasts)[begun] >= self._first))

    def match_range(self, between: Between) -> RangeMatch | None:
        """Find the dates that overlap the range.

        Raises:
            InputError: The field is named for dates, but holds neither dates nor years.
        """
        if not between.days:
            return None
        if _DATE_FIELD.search(self.values.name) and not self._is_dated.any():
            # A spreadsheet that has lost a date's format writes a count of days.
            numbers = NumberType(self.values).numbers
            if (numbers > 9999).all() or np.isnan(numbers).all():
                raise inapplicable_range(self.values, between, self.name)
        first, last = between.days
        return RangeMatch(self._is_dated, (self._last >= first) & (self._first <= last))

    def prove_range(self, between: Between, is_own_type: bool) -> RangeProof | None:
        """Judge whole dates, in a field of dates or wherever the range's ends look like dates.

        A mere number then passes no rule: 75 may be 2075, and 06.40 may be June 2040.
        """
        ends = between.numbers or ()
        names_a_year = any(FIRST_LIKELY_YEAR <= end <= LAST_LIKELY_YEAR for end in ends)
        if not between.days or (ends and not is_own_type and not names_a_year):
            return None
        low, high = between.days
        return RangeProof(
            inside=self._is_whole & (self._first >= low) & (self._last <= high),
            outside=self._is_whole & ((self._last < low) | (self._first > high)),
        )

    def ranks(self) -> Array:
        """Return each date's first day, or its last if it has no beginning."""
        day = np.where(self._first > EARLIEST, self._first, self._last)
        return np.where(self._is_dated, day, np.nan)

    def bins(self, most: int) -> list[tuple[int, int]]:
        """Return runs of 1, 2, 5, 10 or more years, which together span the dates."""
        ends = np.stack([self._first, self._last])[:, self._is_dated & self.values.is_counted]
        years = ends[(ends > EARLIEST) & (ends < LATEST)] // DAYS_A_YEAR
        if not len(years):
            return []
        first, last = int(years.min()), int(years.max())
        step = next(n for n in _BIN_YEARS if last // n - first // n < most or n > 10**4)
        return [(year, year + step - 1) for year in range(first // step * step, last + 1, step)]

    def facet_reach(self, filled: int, totals: Ints) -> float:
        """Count every record that has the field, since a histogram reaches them all."""
        return filled
