"""The live vectors at one commit."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tgir.arrays import Array, Ints, Mask
from tgir.errors import StoreError
from tgir.store.segments import Segment

BLOCK_BYTES = 48 << 20


class Snapshot:
    """The live rows of one commit's segments, as one table.

    A row's number here is its position. Rows are in the order of their records' keys, however the
    segments have been compacted. `dead` lists each segment's tombstones, by its key.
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
        self.origins: Ints = joined[1]
        """With its key, a row's origin tells it from any replacement. Compaction keeps both."""
        self._segment_of, self._row_of = joined[2:]

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def column_names(self) -> list[str]:
        """The names of the stored columns."""
        return list(self.segments[0].columns)

    def verify(self, positions: Ints) -> None:
        """Raise StoreError if a segment that holds any of these positions fails its checksum."""
        for number in np.unique(self._segment_of[positions]):
            self.segments[number].verify()

    def positions(self, keys: Ints) -> Ints:
        """Return the positions of the records with these keys, which this commit must all hold."""
        found = np.searchsorted(self.keys, keys)
        if len(found) and (found.max() == len(self) or (self.keys[found] != keys).any()):
            raise StoreError("The index's vectors do not fit its records. Run `tgir verify`.")
        return found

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
        return by_key[first : last + 1] if last - first < len(self) else by_key.take(self.keys)

    def blocks(self, positions: Ints) -> Iterator[Ints]:
        """Split positions into runs whose rows are small enough to hold in memory together."""
        rows = max(1, BLOCK_BYTES // self.segments[0].row_bytes)
        return (positions[start : start + rows] for start in range(0, len(positions), rows))

    def read(self, column: str, positions: slice | Ints = slice(None)) -> Array:
        """Return a copy of a column's rows at these positions, or by default of all its rows."""
        segment_of, row_of = self._segment_of[positions], self._row_of[positions]
        like = self.segments[0].columns[column]
        values = np.empty((len(row_of), *like.shape[1:]), like.dtype)
        for number in np.unique(segment_of):
            here = segment_of == number
            values[here] = self.segments[number].columns[column][row_of[here]]
        return values
