"""Filtering, counting and sorting records by one metadata field.

Each question is first answered for the field's distinct values, which are few, and then spread to
the records that have those values. What a value means is left to the types in `field_types`.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from tgir.arrays import Array, Ints, Mask
from tgir.errors import InputError
from tgir.store.filters import Between, Choices, Condition
from tgir.store.inverted.block import ValueKind, hashes
from tgir.store.inverted.field_types import FIELD_TYPES, FieldType
from tgir.store.inverted.field_types.base import RangeProof, inapplicable_range
from tgir.store.inverted.field_types.lists import holds_lists
from tgir.store.inverted.field_values import FieldValues
from tgir.text.date_finding import says_undated

# Up to this many values are quicker to sort alone than to look up in the order of all.
MOST_SORTED_ALONE = 2000

T = TypeVar("T")


class TermCount(NamedTuple):
    """A term in its comparable form, how many records have it, and the key of one of them."""

    term: str
    records: int
    key: int


class FieldIndex:
    """One field of the inverted index. Every mask of records, given or returned, is by key.

    Args:
        values: The field's values.
        is_split: Whether its cells are lists. By default the values decide.
    """

    def __init__(self, values: FieldValues, is_split: bool | None = None) -> None:
        self.name, self.values = values.name, values
        values.is_split = holds_lists(values) if is_split is None else is_split
        self._types = [field_type(values) for field_type in FIELD_TYPES]

    @property
    def own_type(self) -> FieldType:
        """The most specific type that fits the field."""
        return self._fitting[0]

    def holders(self) -> Mask:
        """Return the records that have the field."""
        return self.values.holders(np.ones(len(self.values), bool))

    def passing(self, condition: Condition) -> Mask:
        """Return the records that pass a filter: some value is wanted, and none is unwanted.

        Raises:
            InputError: A range cannot be read, or cannot apply to any value of the field.
        """
        passing = np.ones(self.values.key_count, bool)
        if condition.wanted is not None:
            passing = self._meeting(condition.wanted)
        if condition.unwanted is not None:
            passing &= ~self._meeting(condition.unwanted)
        return passing

    def failing(self, condition: Condition, type_name: str) -> Mask:
        """Return the records with some value that does not surely pass an access rule.

        Values are judged whole, never as the terms of a list.

        Args:
            condition: The rule.
            type_name: The type of the field that the rule names. This index may hold only that
                field's disputed values, which could seem to be of another type.
        """
        values, wanted, unwanted = self.values, condition.wanted, condition.unwanted
        passes = np.ones(len(values), bool)
        if wanted is not None:
            inside = (self._prove_range(each, type_name).inside for each in wanted.ranges)
            equal = self._equal(wanted.values, wholly=True)
            passes &= values.union([equal, values.containing(wanted.parts), *inside])
        if unwanted is not None:
            # An unwanted value also counts as a part, so that "closed" stops "open; closed".
            parts = values.containing([*filter(None, unwanted.values), *unwanted.parts])
            doubtful = (~self._prove_range(each, type_name).outside for each in unwanted.ranges)
            passes &= ~values.union([self._equal(unwanted.values), parts, *doubtful])
            if unwanted.missing:
                passes &= self._is_stated
        return values.holders((values.kinds != ValueKind.TERM) & ~passes)

    def commonest(self, among: Mask | None, chosen: Mask | None, count: int) -> list[TermCount]:
        """Return the `count` commonest terms, with ties in alphabetical order.

        Only the `chosen` values and the records in `among` are counted. None stands for all.
        """
        values = self.values
        counts = values.distinct_counts(among) * self._is_listed
        if chosen is not None:
            counts *= chosen
        totals = np.bincount(values.groups, counts).astype(np.int64)
        count = min(count, int(np.count_nonzero(totals)))
        if not count:
            return []
        least = np.partition(totals, -count)[-count]
        common = np.flatnonzero((totals >= least)[values.groups] & (counts > 0))
        common = common[np.lexsort((self._alphabetical(common), -totals[values.groups[common]]))]
        # Several blocks may hold one term, and only its first place is kept.
        firsts = np.sort(np.unique(values.groups[common], return_index=True)[1])
        found = []
        for at in common[firsts[:count]].tolist():
            keys = values.keys_of(at)
            key = keys[0 if among is None else among[keys].argmax()]
            found.append(TermCount(values.text(at), int(totals[values.groups[at]]), int(key)))
        return found

    def not_understood(self) -> Mask:
        """Return the values that count as missing, though they neither are empty nor say so."""
        values = self.values
        unread = ~self._is_stated & self._is_listed
        texts = map(values.text, np.flatnonzero(unread).tolist())
        unread[unread] = [not says_undated(text) for text in texts]
        return np.asarray(unread)

    def histogram(self, among: Mask | None, most_bins: int) -> list[tuple[int, int, int]] | None:
        """Return each bin's first and last number, and how many records in `among` overlap it.

        The result is None if the field's type has no histogram.
        """
        if (bins := self.own_type.bins(most_bins)) is None:
            return None
        values, found = self.values, []
        counts = values.counts_among(among)
        has_one_each = values.counts[values.is_counted].sum() == self._filled
        for first, last in bins:
            chosen = self._in_range(Between(first, last)) & values.is_counted
            if has_one_each:
                total = counts[chosen].sum()
            else:  # A record with two values in one bin counts once.
                total = np.count_nonzero(
                    values.holders(chosen) & (True if among is None else among)
                )
            found.append((first, last, int(total)))
        return found

    def sort_keys(self, descending: bool) -> Array:
        """Return, by key, a number to sort upwards by. It is infinite if a record has no value."""
        values, ranks = self.values, self._first_answer(lambda each: each.ranks())
        has_rank = values.is_counted & ~np.isnan(ranks)
        ranks = np.where(has_rank, -ranks if descending else ranks, np.inf)
        by_key = np.full(values.key_count, np.inf)
        np.minimum.at(by_key, values.keys, ranks.repeat(values.counts))
        return by_key

    def spans(self) -> Ints | None:
        """Return the first and last day of each record's dates, or None if the field has none.

        The result is shaped (2, keys). A record with no date has a first day after its last.
        """
        if (days := self.own_type.spans()) is None:
            return None
        values, limits = self.values, np.iinfo(np.int32)
        first, last = np.repeat([[limits.max], [limits.min]], values.key_count, 1)
        is_dated = (values.is_counted & (days[0] <= days[1])).repeat(values.counts)
        np.minimum.at(first, values.keys[is_dated], days[0].repeat(values.counts)[is_dated])
        np.maximum.at(last, values.keys[is_dated], days[1].repeat(values.counts)[is_dated])
        return np.stack([first, last])

    def usefulness(self, records: int) -> float:
        """Rate the field as a facet of so many `records`, from 0 to 1.

        This is the share of them that a facet reaches, times how evenly its terms divide them
        (the Gini-Simpson index).
        """
        values = self.values
        totals = np.bincount(values.groups, values.counts * values.is_counted).astype(np.int64)
        totals = totals[totals > 0]
        evenness = 1 - float(np.square(totals / totals.sum()).sum())
        reach = self._first_answer(lambda each: each.facet_reach(self._filled, totals))
        return reach / records * evenness

    @cached_property
    def _fitting(self) -> list[FieldType]:
        return [each for each in self._types if each.fits()]

    @cached_property
    def _filled(self) -> int:
        """The number of records that have a value which is counted."""
        return int(np.count_nonzero(self.values.holders(self.values.is_counted)))

    @cached_property
    def _is_listed(self) -> Mask:
        """The values that are counted, without the spans, which no record has as a cell."""
        return np.asarray(self.values.is_counted & (self.values.kinds != ValueKind.SPAN))

    @cached_property
    def _is_stated(self) -> Mask:
        """The values that are not missing, as the first type that has a view on it says."""
        return next(mask for each in self._types if (mask := each.stated()) is not None)

    @cached_property
    def _text_order(self) -> Ints:
        return np.argsort(sorted(range(len(self.values)), key=self.values.text))

    def _first_answer(self, ask: Callable[[FieldType], T | None]) -> T:
        """Ask the types that fit, in order. Text always fits, and always answers."""
        return next(answer for answer in map(ask, self._fitting) if answer is not None)

    def _alphabetical(self, chosen: Ints) -> Array:
        """Return numbers that put the values at these places in the order of their texts."""
        if len(chosen) > MOST_SORTED_ALONE:
            return self._text_order[chosen]
        return np.unique(np.array([*map(self.values.text, chosen)], object), return_inverse=True)[1]

    def _meeting(self, choices: Choices) -> Mask:
        """Return the records that meet any of a filter's choices."""
        meeting = self.values.holders(self._chosen(choices))
        return meeting | ~self.values.holders(self._is_stated) if choices.missing else meeting

    def _chosen(self, choices: Choices) -> Mask:
        """Return the values that meet any of a filter's choices."""
        values = self.values
        for dotted in choices.dotted:
            if not self._equal(Choices.of([dotted.text]).values).any():
                raise InputError(dotted.fault)
        found: list[Mask | None] = [
            *map(self._in_range, choices.ranges),
            values.containing(choices.parts),
        ]
        if choices.values:
            found += [self._equal(choices.values), self.own_type.covered_by(choices.values)]
        chosen = values.union(found)
        return chosen if values.is_split else chosen & values.is_counted

    def _equal(self, texts: frozenset[str], wholly: bool = False) -> Mask:
        """Return the values that are one of these texts, in any spelling that a type knows."""
        respelt = (each.respellings(texts, wholly) for each in self._types)
        return self.values.union([np.isin(self.values.hashes, hashes(texts)), *respelt])

    def _in_range(self, between: Between) -> Mask:
        """Return the values in a filter's range, or raise InputError if none can be compared.

        A value such as 1938 can be read in several ways. The field's own type reads it if it can,
        and otherwise the least specific type that can.
        """
        inside, is_read = np.zeros((2, len(self.values)), bool)
        tried = []
        others = (each for each in reversed(self._types) if each is not self.own_type)
        for each in (self.own_type, *others):
            if match := each.match_range(between):
                inside |= match.inside & match.readable & ~is_read
                is_read |= match.readable
                tried.append(each.name)
        if not is_read.any():
            raise inapplicable_range(self.values, between, " or ".join(tried))
        return np.asarray(inside)

    def _prove_range(self, between: Between, type_name: str) -> RangeProof:
        """Judge all values as one type, the most specific that takes the range for its own."""
        proofs = (each.prove_range(between, each.name == type_name) for each in self._types)
        return next(filter(None, proofs))
