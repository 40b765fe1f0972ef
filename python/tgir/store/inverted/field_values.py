"""The distinct values of one metadata field, joined across the blocks of the inverted index."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from tgir.arrays import Array, Ints, Mask
from tgir.store.inverted.block import BlockValues, ValueKind


class _JoinedArrays(dict[str, Array]):
    """The blocks' arrays by name. Each is joined when it is first used, as most never are."""

    def __init__(self, blocks: Sequence[BlockValues], used: Ints | slice) -> None:
        self._pieces, self._used = [block.arrays for block in blocks], used

    def __missing__(self, name: str) -> Array:
        self[name] = np.concatenate([piece[name] for piece in self._pieces])[self._used]
        return self[name]


class FieldValues:
    """The values of the field `name` that some visible record has, and who has each.

    Every array and mask here has a place for each value, unless it is said to be by key. Then it
    has `key_count` places. A value has a place for each block, source and column that holds it.
    There are several columns only if `name` is a role.
    """

    def __init__(self, name: str, blocks: Sequence[BlockValues], key_count: int) -> None:
        self.name, self.key_count = name, key_count
        self.columns = list(dict.fromkeys(block.field for block in blocks))
        """The names of the fields from which the values come."""
        self._column_numbers = np.array([self.columns.index(block.field) for block in blocks])
        self._texts = [block.texts for block in blocks]
        self._offsets = np.cumsum([0, *(len(block.counts) for block in blocks)])
        counts = np.concatenate([block.counts for block in blocks])
        self._used = np.flatnonzero(counts)
        used = slice(None) if len(self._used) == len(counts) else self._used  # A slice copies less.
        self.counts: Ints = counts[used]
        """How many records have each value."""
        self.keys: Ints = np.concatenate([block.keys for block in blocks], dtype=np.int64)
        """The keys of the first value's records, then those of the second, and so on."""
        self._starts = np.cumsum(self.counts) - self.counts
        self.arrays = _JoinedArrays(blocks, used)
        """What each field type's `read` stored, and the values' hashes, kinds and lengths."""
        self.hashes, self.kinds = self.arrays["hashes"], self.arrays["kinds"]
        self.lengths = self.arrays["lengths"]
        self.is_split = False
        """Whether the terms of lists count in place of whole cells. `FieldIndex` sets it, first."""

    def __len__(self) -> int:
        return len(self._used)

    @cached_property
    def groups(self) -> Ints:
        """A number for each value, which equal values of different blocks share."""
        return np.unique(self.hashes, return_inverse=True)[1]

    @cached_property
    def origins(self) -> Ints:
        """A number for each value, which the values of one column of one source share."""
        columns = self._column_numbers.repeat(np.diff(self._offsets))[self._used]
        pairs = self.arrays["sources"] * len(self.columns) + columns
        return np.unique(pairs, return_inverse=True)[1]

    @cached_property
    def is_counted(self) -> Mask:
        """The values that are counted and sorted by: of a list, its terms or else its cell."""
        return np.asarray(self.kinds != (ValueKind.COMPOUND if self.is_split else ValueKind.TERM))

    def text(self, at: int) -> str:
        """Return one value's text, in the form in which filters compare."""
        block = int(self._offsets.searchsorted(self._used[at], "right")) - 1
        return self._texts[block][self._used[at] - self._offsets[block]]

    def keys_of(self, at: int) -> Ints:
        """Return the keys of the records that have one value."""
        return self.keys[self._starts[at] :][: self.counts[at]]

    def counts_among(self, records: Mask | None) -> Ints:
        """Count each value's records, within a mask by key, or among all if that is None."""
        if records is None:
            return self.counts
        return np.add.reduceat(records.take(self.keys), self._starts, dtype=np.int64)

    def distinct_counts(self, records: Mask | None) -> Ints:
        """Count as `counts_among` does, but only once a record that has a term in two columns."""
        if (is_first := self._is_first_mention) is None:
            return self.counts_among(records)
        counted = is_first if records is None else is_first & records.take(self.keys)
        return np.add.reduceat(counted, self._starts, dtype=np.int64)

    def holders(self, chosen: Mask) -> Mask:
        """Return a mask, by key, of the records that have any of the chosen values."""
        holders = np.zeros(self.key_count, bool)
        holders[self.keys[chosen.repeat(self.counts)]] = True
        return holders

    def containing(self, parts: Sequence[str]) -> Mask:
        """Return a mask of the values whose text contains any of these parts."""
        found = np.zeros(self._offsets[-1], bool)
        for offset, texts in zip(self._offsets, self._texts, strict=False):
            for part in parts:
                found[offset + texts.holding(part)] = True
        return found[self._used]

    def union(self, masks: Iterable[Mask | None]) -> Mask:
        """Return a mask of the values that any of these masks has. None stands for an empty one."""
        union = np.zeros(len(self), bool)
        for mask in masks:
            if mask is not None:
                union |= mask
        return union

    @cached_property
    def _is_first_mention(self) -> Mask | None:
        """A mask of the places in `keys` at which a record has a term for the first time.

        It is None if no source has two columns, so that none can repeat another.
        """
        if len(self.columns) == 1 or self.origins.max() < len(np.unique(self.arrays["sources"])):
            return None
        terms = np.where(self.is_counted, self.groups, -1).repeat(self.counts)
        is_first = np.zeros(len(self.keys), bool)
        is_first[np.unique(terms * self.key_count + self.keys, return_index=True)[1]] = True
        return is_first
