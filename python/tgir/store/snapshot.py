"""The live vectors at one commit."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from tgir import ops
from tgir.arrays import Array, Ints, Mask
from tgir.errors import StoreError
from tgir.store.segments import Segment, verify_segments

BLOCK_BYTES = 48 << 20


def matching_rows(keys: Ints, origins: Ints, old_keys: Ints, old_origins: Ints) -> Ints:
    """Find where each of some earlier rows lies among a snapshot's, or give -1 if it has gone."""
    first = np.searchsorted(keys, old_keys).clip(max=len(keys) - 1)
    # The origins of one record's rows count upwards.
    found = (first + (old_origins - origins[first])).clip(0, len(keys) - 1)
    return np.where((keys[found] == old_keys) & (origins[found] == old_origins), found, -1)


class Snapshot:
    """The live rows of one commit's segments, as one table.

    A row's number here is its position. Rows are in the order of their records' keys, however the
    segments have been compacted. `dead` lists each segment's tombstones, by its key.

    A record has one row for its scan. If that has several prints, a row for each follows it.
    """

    def __init__(self, segments: Sequence[Segment], dead: Mapping[int, Sequence[int]]) -> None:
        self.segments = segments
        places = [np.empty((4, 0), np.int64)]
        for number, segment in enumerate(segments):
            rows = segment.live_rows(dead.get(segment.entry.key, ()))
            keys, origins = segment.keys[rows], segment.origins[rows]
            places.append(np.stack([keys, origins, np.full_like(rows, number), rows]))
        joined = np.concatenate(places, axis=1)
        if (joined[0, 1:] < joined[0, :-1]).any():
            joined = joined.take(np.argsort(joined[0], kind="stable"), axis=1)
        self.keys: Ints = joined[0]
        self.has_prints = bool((self.keys[1:] == self.keys[:-1]).any())
        self.origins: Ints = joined[1] + self.print_numbers if self.has_prints else joined[1]
        """With its key, a row's origin tells it from any replacement. Compaction keeps both."""
        self._segment_of, self._row_of = joined[2:]
        self._tables: dict[str, list[Array]] = {}

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def print_numbers(self) -> Ints:
        """Which print of its scan each row is, counted from 1, or 0 for the whole scan."""
        return np.arange(len(self)) - np.searchsorted(self.keys, self.keys)

    @cached_property
    def is_on_page(self) -> Mask:
        """Which rows belong to a scan with several prints: the scan's own, and its prints'."""
        is_print = self.print_numbers > 0
        return np.asarray(is_print | np.append(is_print[1:], False))

    @cached_property
    def _most_prints(self) -> Ints:
        """The running total of prints, from 0, with the fullest pages counted first."""
        counts = np.unique(self.keys[self.print_numbers > 0], return_counts=True)[1]
        return np.cumsum([0, *np.sort(counts)[::-1]])

    def most_rows(self, records: int) -> int:
        """Return the most rows that this many records can have between them."""
        if not self.has_prints:
            return records
        return min(records, len(self)) + int(self._most_prints[: records + 1][-1])

    @property
    def column_names(self) -> list[str]:
        """The names of the stored columns."""
        return list(self.segments[0].columns)

    def verify(self, positions: Ints) -> None:
        """Raise StoreError if a segment that holds any of these positions fails its checksum."""
        verify_segments([self.segments[at] for at in np.unique(self._segment_of[positions])])

    def positions(self, keys: Ints) -> Ints:
        """Return the positions of the whole scans with these keys, which must all be held."""
        found = np.searchsorted(self.keys, keys)
        if len(found) and (found.max() == len(self) or (self.keys[found] != keys).any()):
            raise StoreError("The index's vectors do not fit its records. Run `tgir verify`.")
        return found

    def every_position(self, keys: Ints) -> Ints:
        """Return those positions, each followed by the positions of its scan's prints."""
        first = self.positions(keys)
        if not self.has_prints:
            return first
        counts = np.searchsorted(self.keys, keys, "right") - first
        starts = np.repeat(first - counts.cumsum() + counts, counts)
        return np.asarray(starts + np.arange(len(starts)))

    def photographs(self, keys: Ints | None = None) -> Ints:
        """Return the positions of these records, or of all, with prints in place of their scans."""
        positions = np.arange(len(self)) if keys is None else self.every_position(keys)
        if not self.has_prints:
            return positions
        is_whole_page: Mask = self.is_on_page[positions] & (self.print_numbers[positions] == 0)
        return positions[~is_whole_page]

    def find(self, keys: Ints) -> tuple[Ints, Mask]:
        """Return the positions of the keys that this commit holds, and a mask of those keys."""
        found = np.searchsorted(self.keys, keys).clip(max=len(self) - 1)
        return found[is_held := self.keys[found] == keys], is_held

    def require_covered_by(self, by_key: Array) -> None:
        """Raise StoreError if an array that is indexed by record key has no place for some row."""
        if len(self) and self.keys[-1] >= len(by_key):
            raise StoreError("The index's vectors do not fit its records. Run `tgir verify`.")

    def by_position(self, by_key: Array) -> Array:
        """Turn an array that is indexed by record key into one that is indexed by position."""
        self.require_covered_by(by_key)
        first, last = self.keys[0], self.keys[-1]
        is_unbroken = last - first < len(self) and not self.has_prints
        return by_key[first : last + 1] if is_unbroken else by_key.take(self.keys)

    def blocks(self, positions: Ints) -> Iterator[Ints]:
        """Split positions into runs whose rows are small enough to hold in memory together."""
        rows = max(1, BLOCK_BYTES // self.segments[0].row_bytes)
        return (positions[start : start + rows] for start in range(0, len(positions), rows))

    def read(self, column: str, positions: slice | Ints = slice(None)) -> Array:
        """Return a copy of a column's rows at these positions, or by default of all its rows."""
        if column not in self._tables:
            self._tables[column] = [segment.columns[column] for segment in self.segments]
        return ops.gather(
            self._tables[column], self._segment_of[positions], self._row_of[positions]
        )
