"""The live vectors at one commit."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tgir.arrays import Array, Ints
from tgir.store.segments import RECORD_KEYS, Segment

BLOCK_BYTES = 48 << 20


class Snapshot:
    """Rows are in the order of their records' keys, however the segments have been compacted."""

    def __init__(self, segments: Sequence[Segment], dead: Mapping[int, Sequence[int]]) -> None:
        self._segments = segments
        places = [np.empty((3, 0), np.int64)]
        for number, segment in enumerate(segments):
            rows = np.delete(np.arange(segment.entry.rows), list(dead.get(segment.entry.key, ())))
            keys = segment.columns[RECORD_KEYS][rows]
            places.append(np.stack([keys, np.full_like(rows, number), rows]))
        joined = np.concatenate(places, axis=1)
        self.keys: Ints
        self.keys, self._segment_of, self._row_of = joined[:, np.argsort(joined[0])].copy()

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def column_names(self) -> list[str]:
        return [name for name in self._segments[0].columns if name != RECORD_KEYS]

    def positions(self, keys: Ints) -> Ints:
        return np.searchsorted(self.keys, keys)

    def blocks(self, positions: Ints) -> Iterator[Ints]:
        """`positions` in runs that are small enough to hold in memory."""
        rows = max(1, BLOCK_BYTES // self._segments[0].row_bytes)
        return (positions[start : start + rows] for start in range(0, len(positions), rows))

    def read(self, column: str, positions: slice | Ints = slice(None)) -> Array:
        segment_of, row_of = self._segment_of[positions], self._row_of[positions]
        like = self._segments[0].columns[column]
        values = np.empty((len(row_of), *like.shape[1:]), like.dtype)
        for number in np.unique(segment_of):
            here = segment_of == number
            values[here] = self._segments[number].columns[column][row_of[here]]
        return values
