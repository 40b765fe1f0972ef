"""Fields of dates. Each date is an interval of days, so "1930s" overlaps "May 1938"."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tgir.arrays import Array, Ints, Mask
from tgir.store.filters import Between
from tgir.store.inverted.field_types.base import (
    FieldType,
    RangeMatch,
    RangeProof,
    inapplicable_range,
)
from tgir.store.inverted.field_types.date_columns import Form, column_days, read_values
from tgir.store.inverted.field_types.numbers import NumberType
from tgir.text.dates import DAYS_A_YEAR, EARLIEST, LATEST, read_exact_date
from tgir.text.headers import is_named_for_dates

FIRST_LIKELY_YEAR, LAST_LIKELY_YEAR = 1400, 2200
_TIME_OF_DAY = re.compile(r"[ t](?!00:00(:00)?$)\d\d?:\d\d")
_BIN_YEARS = [step * 10**power for power in range(5) for step in (1, 2, 5)]


class DateType(FieldType):
    """Values as intervals of days."""

    name = "date"

    @staticmethod
    def read(texts: Sequence[str], has_digits: Sequence[bool]) -> dict[str, Array]:
        """Store each value's first and last day, in each way that it can be read."""
        return read_values(texts, has_digits)

    def fits(self) -> bool:
        """Tell whether most cells are likely dates, or any is one in a field named for dates."""
        return bool(self._is_dated.any()) if self._is_named else self._is_mostly_dates

    def stated(self) -> Mask | None:
        """Find the dates, since a record whose date is "n.d." is as undated as one with none."""
        return self._is_dated if self.values.name == "date" or self.fits() else None

    def respellings(self, texts: frozenset[str], wholly: bool) -> Mask | None:
        """Find the values that name the same single day as one of these texts."""
        if not self._is_dated.any():
            return None
        spans = (read_exact_date(t) for t in texts if not (t.isdigit() or _TIME_OF_DAY.search(t)))
        days = [span[0] for span in spans if span and span[0] == span[1]]
        first, last = self._widest if wholly else self._days
        return np.asarray((first == last) & np.isin(first, days))

    def covered_by(self, texts: frozenset[str]) -> Mask:
        """Find the dates that overlap any month, year or decade that these texts name."""
        spans = [span for span in map(read_exact_date, texts) if span and span[0] < span[1]]
        firsts, lasts = np.array([(EARLIEST - 1, EARLIEST - 1), *sorted(spans)]).T
        # Of the spans that begin before a date ends, the one that ends last must reach the date.
        first, last = self._days
        begun = firsts.searchsorted(last, "right") - 1
        return np.asarray(self._is_dated & (np.maximum.accumulate(lasts)[begun] >= first))

    def match_range(self, between: Between) -> RangeMatch | None:
        """Find the dates that overlap the range.

        Raises:
            InputError: The field is named for dates, but holds neither dates nor years.
        """
        if not between.days:
            return None
        if self._is_named and not self._is_dated.any():
            # Such large numbers are no years, and an empty answer would hide that.
            numbers = NumberType(self.values).numbers
            if (numbers > 9999).all() or np.isnan(numbers).all():
                raise inapplicable_range(self.values, between, self.name)
        (low, high), (first, last) = between.days, self._days
        return RangeMatch(self._is_dated, (last >= low) & (first <= high))

    def prove_range(self, between: Between, is_own_type: bool) -> RangeProof | None:
        """Judge whole dates, in a field of dates or wherever the range's ends look like dates.

        A mere number then passes no rule: 75 may be 2075, and 06.40 may be June 2040.
        """
        ends = between.numbers or ()
        names_a_year = any(FIRST_LIKELY_YEAR <= end <= LAST_LIKELY_YEAR for end in ends)
        if not between.days or (ends and not is_own_type and not names_a_year):
            return None
        (low, high), (first, last) = between.days, self._widest
        return RangeProof(
            inside=(first <= last) & (first >= low) & (last <= high),
            outside=(first <= last) & ((last < low) | (first > high)),
        )

    def ranks(self) -> Array:
        """Return each date's first day, or its last if it has no beginning."""
        first, last = self._days
        return np.where(self._is_dated, np.where(first > EARLIEST, first, last), np.nan)

    def spans(self) -> Array:
        """Return the days that filters compare."""
        return self._days

    def bins(self, most: int) -> list[tuple[int, int]]:
        """Return runs of 1, 2, 5, 10 or more years, which together span the dates."""
        ends = self._days[:, self._is_dated & self.values.is_counted]
        years = ends[(ends > EARLIEST) & (ends < LATEST)] // DAYS_A_YEAR
        if not len(years):
            return []
        first, last = int(years.min()), int(years.max())
        step = next(n for n in _BIN_YEARS if last // n - first // n < most or n > 10**4)
        return [(year, year + step - 1) for year in range(first // step * step, last + 1, step)]

    def facet_reach(self, filled: int, totals: Ints) -> float:
        """Count every record that has the field, since a histogram reaches them all."""
        return filled

    @cached_property
    def _is_named(self) -> bool:
        return is_named_for_dates(self.values.name)

    @cached_property
    def _is_mostly_dates(self) -> bool:
        arrays = self.values.arrays
        is_whole = arrays["date_forms"] == Form.WHOLE
        is_likely = arrays["days"][:, 1] >= FIRST_LIKELY_YEAR * DAYS_A_YEAR
        return self._reads_most(is_whole & is_likely)

    @cached_property
    def _days(self) -> Array:
        """The values' first days and last days, shaped (2, values)."""
        holds_dates = self._is_named or self._is_mostly_dates
        return column_days(self.values, holds_dates, with_counts=self._is_named).T.copy()

    @cached_property
    def _is_dated(self) -> Mask:
        return np.asarray(self._days[0] <= self._days[1])

    @cached_property
    def _widest(self) -> Array:
        """The same as `_days` for an access rule, which trusts only a date that was read whole.

        The rest of its column may widen a date here, but never narrows it.
        """
        (first, last), days = self.values.arrays["widest_days"].T, self._days
        widened = np.stack([np.minimum(first, days[0]), np.maximum(last, days[1])])
        return np.where(first <= last, widened, np.stack([first, last]))
