"""One field across all blocks: filtering, counting and sorting by it."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from anyascii import anyascii

from tgir.arrays import Array, Ints, Mask
from tgir.errors import InputError
from tgir.store.filters import Between, Choices, Condition
from tgir.store.inverted.block import Kind, Texts, Values, hashes
from tgir.text.dates import DAYS_A_YEAR, EARLIEST, LATEST, Interval, read_exact_date
from tgir.text.lists import is_named_like_a_list
from tgir.text.numbers import Notation

# A column holds lists if this share of its cells have separators, and so many of their terms
# recur. Prose has semicolons too, but its pieces are long and seldom recur.
LEAST_SPLIT, LEAST_RECURRING, LONGEST_TERM = 0.05, 1 / 3, 60
# Of the cells with digits. Accession numbers such as 1938/12 are dates only now and then.
LEAST_READABLE = 0.7
FIRST_LIKELY_YEAR, LAST_LIKELY_YEAR = 1400, 2200
_DOUBTFUL_NOTATIONS = Notation.POINT_AND_THREE, Notation.COMMA_AND_THREE
_DATE_FIELD = re.compile(r"date|dati|datum|year|jahr|ann[ée]e|fecha|período?|period")
_TIME_OF_DAY = re.compile(r"[ t](?!00:00(:00)?$)\d\d?:\d\d")


class Column:
    """Its arrays have a place for each block's distinct values. Masks of records are by key."""

    def __init__(self, name: str, pieces: Sequence[tuple[Values, Texts]], size: int) -> None:
        self.name, self._size, self._texts = name, size, [texts for _, texts in pieces]
        self._offsets = np.cumsum([0, *(len(values.hashes) for values, _ in pieces)])
        joined = Values(*map(np.concatenate, zip(*(values for values, _ in pieces), strict=True)))
        self._used = np.flatnonzero(joined.counts)
        self._values = Values._make(
            [*(each[self._used] for each in joined[:-1]), joined.keys.astype(int)]
        )
        self._starts = np.cumsum(self._values.counts) - self._values.counts
        numbers, notations = self._values.numbers, self._values.notations
        self._numbers_as_english = numbers.copy()
        if (notations == Notation.DECIMAL_COMMA).any():
            is_thousands = notations == Notation.POINT_AND_THREE
            numbers[is_thousands] = np.round(numbers[is_thousands] * 1000)
            numbers[notations == Notation.COMMA_AND_THREE] /= 1000
        self._is_dated: Mask = self._values.first_days <= self._values.last_days

    def __len__(self) -> int:
        return len(self._used)

    @property
    def first_key(self) -> int:
        """Of some record that has the field."""
        return int(self._values.keys[0])

    @cached_property
    def is_split(self) -> bool:
        """Whether its cells are lists, whose terms a filter matches one by one."""
        values = self._values
        is_compound, is_term = values.kinds == Kind.COMPOUND, values.kinds == Kind.TERM
        if not is_compound.any() or is_named_like_a_list(self.name):
            return bool(is_compound.any())
        totals = np.bincount(self._groups, values.counts * ~is_compound)[self._groups]
        terms = values.counts[is_term]
        return bool(
            len(np.unique(values.hashes[is_compound])) > 1
            and values.counts[is_compound].sum() >= LEAST_SPLIT * values.counts[~is_term].sum()
            and np.average(totals[is_term] > 1, weights=terms) >= LEAST_RECURRING
            and np.average(values.lengths[is_term], weights=terms) <= LONGEST_TERM
        )

    @cached_property
    def is_date(self) -> bool:
        """Then a year passes the dates that overlap it."""
        if _DATE_FIELD.search(self.name):
            return bool(self._is_dated.any())
        is_recent = self._values.last_days >= FIRST_LIKELY_YEAR * DAYS_A_YEAR
        return self._is_mostly(self._is_dated & is_recent)

    @property
    def is_number(self) -> bool:
        """Whether it sorts as one."""
        return self._is_mostly(~np.isnan(self._values.numbers))

    def statistics(self) -> tuple[int, Ints, float]:
        """How many records have it, how many have each term, and a term's mean length."""
        counts = self._values.counts * self._is_counted
        totals = np.bincount(self._groups, counts).astype(np.int64)
        filled = int(np.count_nonzero(self._holders(self._is_counted)))
        return filled, totals[totals > 0], float(np.average(self._values.lengths, weights=counts))

    def passing(self, condition: Condition) -> Mask:
        """The records of which some value is wanted, and none unwanted."""
        passing = np.ones(self._size, bool)
        if condition.wanted is not None:
            passing = self._holders(self._chosen(condition.wanted))
        if condition.unwanted is not None:
            passing &= ~self._holders(self._chosen(condition.unwanted))
        return passing

    def holders(self) -> Mask:
        """Return the records that have the field."""
        return self._holders(np.ones(len(self), bool))

    def failing(self, condition: Condition, holds_dates: bool) -> Mask:
        """Return the records with some value that does not surely pass an access rule.

        Values are judged whole, never as the terms of a list. With `holds_dates`, every range is
        taken as one of dates.
        """
        wanted, unwanted = condition.wanted, condition.unwanted
        passes = np.ones(len(self), bool)
        if wanted is not None:
            inside = (self._surely(each, holds_dates)[0] for each in wanted.ranges)
            equal = self._equal(wanted.values, wholly=True)
            passes &= self._any([equal, self._holding(wanted.parts), *inside])
        if unwanted is not None:  # "closed" also stops "open; closed".
            parts = self._holding([*filter(None, unwanted.values), *unwanted.parts])
            doubtful = (~self._surely(each, holds_dates)[1] for each in unwanted.ranges)
            passes &= ~self._any([self._equal(unwanted.values), parts, *doubtful])
        return self._holders((self._values.kinds != Kind.TERM) & ~passes)

    def commonest(self, among: Mask | None, part: str, count: int) -> list[tuple[str, int, int]]:
        """Terms that hold `part`, each with its count, and the key of one record that has it."""
        counts = self._counts(among) * self._is_counted * (self._holding([part]) if part else 1)
        totals = np.bincount(self._groups, counts).astype(np.int64)
        count = min(count, int(np.count_nonzero(totals)))
        if not count:
            return []
        least = np.partition(totals, -count)[-count]
        used = np.flatnonzero((totals >= least)[self._groups] & (counts > 0))
        order = np.lexsort((self._alphabetical(used), -totals[self._groups[used]]))
        firsts = np.sort(np.unique(self._groups[used[order]], return_index=True)[1])
        found = []
        for at in used[order[firsts[:count]]].tolist():
            keys = self._values.keys[self._starts[at] :][: self._values.counts[at]]
            key = keys[0 if among is None else among[keys].argmax()]
            found.append((self._text(at), int(totals[self._groups[at]]), int(key)))
        return found

    def histogram(self, among: Mask | None, bins: int) -> list[tuple[int, int, int]]:
        """Runs of years, each with the number of records that overlap it."""
        values, is_dated = self._values, self._is_dated & self._is_counted
        ends = np.stack([values.first_days, values.last_days])[:, is_dated]
        known = ends[(ends > EARLIEST) & (ends < LATEST)] // DAYS_A_YEAR
        if not len(known):
            return []
        steps = (step * 10**power for power in range(5) for step in (1, 2, 5))
        step = next(s for s in steps if known.max() // s - known.min() // s < bins or s > 10**4)
        starts = range(known.min() // step * step, known.max() + 1, step)
        counts, found = self._counts(among), []
        for start in starts:
            chosen = self._in_range(Between(start, start + step - 1)) & self._is_counted
            if self._has_one_each:
                total = counts[chosen].sum()
            else:
                total = np.count_nonzero(self._holders(chosen) & (True if among is None else among))
            found.append((start, start + step - 1, int(total)))
        return found

    def sort_keys(self, descending: bool) -> Array:
        """By key, a number to sort by. It is infinite for a record with nothing to go by."""
        values = self._values
        if self.is_date:  # an open interval goes by the end that it has
            first = np.where(values.first_days > EARLIEST, values.first_days, values.last_days)
            ranks = np.where(self._is_dated, first, np.nan)
        else:
            ranks = values.numbers if self.is_number else self._text_ranks
        ranks = np.where(
            self._is_counted & ~np.isnan(ranks), -ranks if descending else ranks, np.inf
        )
        by_key = np.full(self._size, np.inf)
        np.minimum.at(by_key, values.keys, ranks.repeat(values.counts))
        return by_key

    @cached_property
    def _groups(self) -> Ints:
        """Equal values of different blocks share a number."""
        return np.unique(self._values.hashes, return_inverse=True)[1]

    @cached_property
    def _is_counted(self) -> Mask:
        return np.asarray(self._values.kinds != (Kind.COMPOUND if self.is_split else Kind.TERM))

    @cached_property
    def _has_one_each(self) -> bool:
        held = self._values.counts[self._is_counted].sum()
        return bool(held == np.count_nonzero(self._holders(self._is_counted)))

    @cached_property
    def _text_ranks(self) -> Array:
        """Letters sort without their accents, and runs of digits as numbers."""
        plain = (anyascii(self._text(at)).lower() for at in range(len(self)))
        texts = [re.sub(r"\d+", lambda run: run[0].zfill(20), text[:200]) for text in plain]
        ranks = {text: rank for rank, text in enumerate(sorted(set(texts)))}
        return np.array([ranks[text] if text else np.nan for text in texts], float)

    def _alphabetical(self, chosen: Ints) -> Array:
        """Ranking every value is slow, but is done once. A few are quicker sorted alone."""
        if len(chosen) > 2000:
            return self._text_order[chosen]
        return np.unique(np.array([*map(self._text, chosen)], object), return_inverse=True)[1]

    @cached_property
    def _text_order(self) -> Ints:
        return np.argsort(sorted(range(len(self)), key=self._text))

    def _text(self, at: int) -> str:
        piece = int(self._offsets.searchsorted(self._used[at], "right")) - 1
        return self._texts[piece][self._used[at] - self._offsets[piece]]

    def _is_mostly(self, chosen: Mask) -> bool:
        counts = self._values.counts * self._is_counted
        with_digits = counts[self._values.notations != Notation.NO_DIGITS].sum()
        return bool(counts[chosen].sum() >= max(LEAST_READABLE * with_digits, counts.sum() / 4))

    def _counts(self, among: Mask | None) -> Ints:
        if among is None:
            return self._values.counts
        return np.add.reduceat(among.take(self._values.keys), self._starts, dtype=np.int64)

    def _holders(self, chosen: Mask) -> Mask:
        holders = np.zeros(self._size, bool)
        holders[self._values.keys[chosen.repeat(self._values.counts)]] = True
        return holders

    def _any(self, masks: Iterable[Mask]) -> Mask:
        return np.asarray(np.logical_or.reduce([np.zeros(len(self), bool), *masks]))

    def _chosen(self, choices: Choices) -> Mask:
        for dotted in choices.dotted:
            if not self._equal(Choices.of([dotted.text]).values).any():
                raise InputError(dotted.fault)
        for each in choices.ranges:
            # A spreadsheet that has lost a date's format writes a count of days.
            is_serial = each.days and _DATE_FIELD.search(self.name) and not self.is_date
            if (is_serial and (self._values.numbers > 9999).all()) or not self._readable(
                each
            ).any():
                kind = "number or date" if each.numbers and not is_serial else "date"
                raise InputError(
                    f"No value of the field {self.name!r} is a {kind}, so the range {each} cannot "
                    f"apply. Its values look like {self._text(0)!r:.80}."
                )
        found = [self._equal(choices.values), self._holding(choices.parts)]
        found += map(self._in_range, choices.ranges)
        if self.is_date:
            spans = [s for s in map(read_exact_date, choices.values) if s and s[0] < s[1]]
            found.append(self._overlapping(spans))
        return np.asarray(self._any(found) & ((self._values.kinds != Kind.TERM) | self.is_split))

    def _equal(self, texts: frozenset[str], wholly: bool = False) -> Mask:
        """Find these values. A day equals its other spellings (if `wholly`, without remarks)."""
        values, equal = self._values, np.isin(self._values.hashes, hashes(texts))
        if not self._is_dated.any():
            return equal
        spans = (read_exact_date(t) for t in texts if not (t.isdigit() or _TIME_OF_DAY.search(t)))
        days = [span[0] for span in spans if span and span[0] == span[1]]
        is_a_day: Mask = values.first_days == values.last_days
        if wholly:
            is_a_day &= values.is_whole_date > 0
        return equal | (is_a_day & np.isin(values.first_days, days))

    def _holding(self, parts: Sequence[str]) -> Mask:
        found = np.zeros(self._offsets[-1], bool)
        for offset, texts in zip(self._offsets, self._texts, strict=False):
            for part in parts:
                found[offset + texts.holding(part)] = True
        return found[self._used]

    def _overlapping(self, spans: Sequence[Interval]) -> Mask:
        firsts, lasts = np.array([(EARLIEST - 1, EARLIEST - 1), *sorted(spans)]).T
        begun = firsts.searchsorted(self._values.last_days, "right") - 1
        reached: Mask = np.maximum.accumulate(lasts)[begun] >= self._values.first_days
        return np.asarray(self._is_dated & reached)

    def _as_date(self, between: Between) -> Mask:
        """A value such as 1938 can be read both ways, and its column decides."""
        is_date = self.is_date or not between.numbers
        return np.asarray(
            self._is_dated & bool(between.days) & (is_date | np.isnan(self._values.numbers))
        )

    def _readable(self, between: Between) -> Mask:
        is_number = ~np.isnan(self._values.numbers) & bool(between.numbers)
        return np.asarray(self._as_date(between) | is_number)

    def _in_range(self, between: Between) -> Mask:
        values = self._values
        (low, high), (first, last) = between.numbers or (1, 0), between.days or (1, 0)
        by_date = (values.last_days >= first) & (values.first_days <= last)
        by_number = (values.numbers >= low) & (values.numbers <= high)
        return np.where(self._as_date(between), by_date, by_number)

    def _surely(self, between: Between, holds_dates: bool) -> tuple[Mask, Mask]:
        """Return the values that are surely inside a range, and those that are surely outside it.

        A value that was not understood whole is neither. Nor is a number where the range is one
        of years: 75 may be 2075, and 06.40 may be June 2040.
        """
        values = self._values
        if between.days and (holds_dates or not between.numbers or _names_a_year(between)):
            low, high = map(float, between.days)
            least, most, is_read = values.first_days, values.last_days, values.is_whole_date > 0
        else:
            assert between.numbers
            (low, high), is_read = between.numbers, ~np.isnan(values.numbers)
            # Only other records could tell whether 1.200 is 1.2 or 1200, so both must pass.
            other = self._numbers_as_english * np.select(
                [values.notations == each for each in _DOUBTFUL_NOTATIONS], [1000, 0.001], 1
            )
            least, most = np.sort([self._numbers_as_english, other], axis=0)
        return is_read & (least >= low) & (most <= high), is_read & ((most < low) | (least > high))


def _names_a_year(between: Between) -> bool:
    return any(FIRST_LIKELY_YEAR <= end <= LAST_LIKELY_YEAR for end in between.numbers or ())
