"""Finding the stored vectors of one commit."""

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import cast

from tgir.arrays import Array
from tgir.errors import StoreError
from tgir.store import formats
from tgir.store.faults import damaged
from tgir.store.segments import Segment, SegmentEntry
from tgir.store.snapshot import Snapshot
from tgir.store.transaction import Transaction


class VectorQueries(Transaction):
    """The part of a `Reader` that lists and opens segments."""

    def vectors_version(self) -> str:
        """Return a token that changes whenever a vector is added, replaced or removed."""
        return self.setting(formats.VECTORS_VERSION)

    def fitted_elsewhere(self) -> bytes | None:
        """Return the packed parameters that `learn_from` took from another index, if it did."""
        return cast("bytes | None", self._setting("lessons"))

    def segments(self) -> list[SegmentEntry]:
        """Return the entries of the live segment files, oldest first."""
        rows = self._rows("SELECT key, file, rows, sha256 FROM segments ORDER BY key")
        for _, file, count, sha256 in rows:
            is_typed = isinstance(file, str) and isinstance(count, int) and count > 0
            if not (is_typed and re.fullmatch("[0-9a-f]{64}", str(sha256))):
                raise damaged(self._folder, "its list of segments is garbled")
        return [SegmentEntry(*row) for row in rows]

    def tombstones(self) -> dict[int, list[int]]:
        """Return the dead rows of each segment that has some, by the segment's key."""
        dead = defaultdict(list)
        for segment, row in self._rows("SELECT segment, CAST(row AS INTEGER) FROM tombstones"):
            dead[segment].append(row)
        return dict(dead)

    def open_snapshot(self, earlier: Snapshot | None = None) -> Callable[..., Snapshot]:
        """Open this commit's segments, and return a function that makes their snapshot.

        That function is slow, as it checks the segments, so call it after the transaction. Give it
        `check=False` to leave the checks to `Snapshot.verify`. Segments that an `earlier` snapshot
        has checked are not checked again.
        """
        dead = self.tombstones()
        known = {segment.entry: segment for segment in (earlier.segments if earlier else ())}
        segments = [known.get(entry) or Segment(self._folder, entry) for entry in self.segments()]

        def load(check: bool = True) -> Snapshot:
            for segment in segments if check else ():
                segment.verify()
            return Snapshot(segments, dead)

        return load

    def sample_row(self) -> dict[str, Array]:
        """Return one row of each vector column, by name, or nothing if there are no vectors yet."""
        if not (entries := self.segments()):
            return {}
        smallest = Segment(self._folder, min(entries, key=lambda entry: entry.rows))
        smallest.verify()
        return {name: column[0] for name, column in smallest.columns.items()}

    def stored_rows(self, key: int) -> list[dict[str, Array]]:
        """Return the vectors of a record's scan, and then of each print, by column.

        They are unchecked, and there are none if their file is damaged.
        """
        query = """SELECT segment, row, ifnull(rows, 0) FROM records
            LEFT JOIN prints ON record = key WHERE key = ?"""
        for segment, first, prints in self._rows(query, key):
            for entry in (entry for entry in self.segments() if entry.key == segment):
                with suppress(StoreError, IndexError, TypeError):
                    columns = Segment(self._folder, entry).columns.items()
                    return [{k: v[first + n] for k, v in columns} for n in range(1 + prints)]
        return []

    def stored_row(self, key: int) -> dict[str, Array]:
        """Return the vectors of a record's whole scan, or nothing if their file is damaged."""
        return next(iter(self.stored_rows(key)), {})
