"""Changes to an index. Each method is one atomic commit."""

import json
import logging
import os
import sqlite3
import uuid
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tgir.arrays import Array
from tgir.errors import StoreError
from tgir.store.compaction import next_merge
from tgir.store.faults import explained
from tgir.store.formats import RECORD_CHECKSUM, SOUND_METADATA, with_checksums
from tgir.store.reader import Reader
from tgir.store.rows import StoredRecord, filter_fields
from tgir.store.segments import (
    ORIGINS,
    RECORD_KEYS,
    SEGMENTS,
    SUFFIX,
    Segment,
    SegmentEntry,
    write_segment,
)
from tgir.store.snapshot import Snapshot

_DETAILS = "caption, metadata, root, path, page, stamp, fingerprint, width, height"


logger = logging.getLogger(__name__)


class Writer(Reader):
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        super().__init__(folder, database)
        with_checksums(database)
        self._checked: Snapshot | None = None

    def put(
        self, records: Sequence[StoredRecord], columns: Mapping[str, Array], partial: bool = False
    ) -> None:
        """Add or replace records, with one row of each column for each.

        If the columns are `partial`, the records exist, and keep their others.
        """
        if partial:
            columns = {**self._present_columns(records), **columns}
        with self._transaction():
            segment = self._reserve_segment(len(records))
            keys = []
            for row, record in enumerate(records):
                (key,) = self._database.execute(
                    f"""INSERT INTO records (id, {_DETAILS}, segment, row)
                    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
                    ON CONFLICT (id) DO UPDATE
                    SET ({_DETAILS}, segment, row) = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
                    RETURNING key""",
                    (record.id, *self._details(record), segment, row),
                ).fetchone()
                self._derive(key, record)
                self._database.execute("DELETE FROM failures WHERE id = ?", (record.id,))
                keys.append(key)
            self._fill_segment(segment, {**columns, RECORD_KEYS: np.array(keys, np.int64)})
            self._vectors_changed()
        self._compact()

    def amend(self, records: Sequence[StoredRecord]) -> None:
        """Change existing records and keep their vectors."""
        with self._transaction():
            for record in records:
                (key,) = self._database.execute(
                    f"""UPDATE records SET ({_DETAILS}) = (?, ?, ?, ?, ?, ?, ?, ?, ?)
                    WHERE id = ? RETURNING key""",
                    (*self._details(record), record.id),
                ).fetchone()
                self._derive(key, record)

    def remove(self, ids: Sequence[str]) -> None:
        """Their failures go too."""
        with self._transaction():
            self._database.executemany("DELETE FROM failures WHERE id = ?", zip(ids))
            if self._database.executemany("DELETE FROM records WHERE id = ?", zip(ids)).rowcount:
                self._vectors_changed()
        self._compact()

    def note_failures(
        self,
        failures: Sequence[tuple[str, Path | None, str]],
        tried: Container[str],
        folder: Path | None,
    ) -> None:
        """These ids, roots and reasons replace those of all that was `tried`, or is in `folder`."""
        query = "SELECT id, path FROM failures LEFT JOIN roots ON key = root"
        place = folder and os.fsencode(folder)
        old = [
            name for name, root in self._rows(query) if name in tried or (root and root == place)
        ]
        if not (old or failures):
            return
        with self._transaction():
            self._database.executemany("DELETE FROM failures WHERE id = ?", zip(old))
            for name, root, reason in failures:
                self._database.execute(
                    "INSERT OR REPLACE INTO failures VALUES (?, ?, ?)",
                    (name, root and self._root_key(root), reason.encode(errors="replace").decode()),
                )

    def rebuild_lookups(self) -> None:
        with self._transaction():
            self._database.execute("REINDEX")
            self._database.execute("INSERT INTO keywords (keywords) VALUES ('rebuild')")
            for key, metadata in self._rows(SOUND_METADATA):
                self._set_fields(key, json.loads(metadata))

    def repoint(self, moves: Mapping[Path, Path]) -> None:
        with self._transaction():
            keys = {self._root_key(old): self._root_key(new) for old, new in moves.items()}
            for table in ("records", "failures"):
                self._database.execute(
                    f"""UPDATE {table} SET root = move.value FROM json_each(?) AS move
                    WHERE {table}.root = CAST(move.key AS INTEGER)""",
                    (json.dumps(keys),),
                )

    def sweep(self) -> None:
        """Delete files that no commit lists: compacted ones, and those of a killed writer."""
        live = {entry.file for entry in self.segments()}
        for path in (self._folder / SEGMENTS).glob(f"*{SUFFIX}"):
            if path.name not in live:
                path.unlink()

    def _present_columns(self, records: Sequence[StoredRecord]) -> dict[str, Array]:
        self._checked = live = self.pin_vectors(earlier=self._checked)(check=False)
        positions = live.positions(np.array([self.key_of(record.id) for record in records]))
        live.verify(positions)
        return {name: live.read(name, positions) for name in live.column_names}

    def _compact(self) -> None:
        """The commit before it stands, so a full disk or a damaged segment only puts it off."""
        counts = "SELECT segment, count(*) FROM tombstones GROUP BY segment"
        try:
            with explained("compact", self._folder):
                with self._transaction():  # unread, as they may be damaged
                    self._database.execute(f"DELETE FROM segments WHERE (key, rows) IN ({counts})")
                self.sweep()
                row_bytes = sum(Segment(self._folder, e).row_bytes for e in self.segments()[:1])
                while entries := next_merge(self.segments(), dict(self._rows(counts)), row_bytes):
                    self._merge(entries)
                    self.sweep()
        except StoreError as error:
            logger.warning("Space was not reclaimed. %s", error)

    def _merge(self, entries: Sequence[SegmentEntry]) -> None:
        live = self.pin_vectors(entries)()
        with self._transaction():
            segment = self._reserve_segment(len(live))
            columns = {name: live.read(name) for name in live.column_names}
            self._fill_segment(segment, {**columns, RECORD_KEYS: live.keys, ORIGINS: live.origins})
            self._database.executemany(
                "UPDATE records SET segment = ?, row = ? WHERE key = ?",
                ((segment, row, key) for row, key in enumerate(live.keys.tolist())),
            )
            self._database.executemany(
                "DELETE FROM segments WHERE key = ?", ((entry.key,) for entry in entries)
            )

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with explained("write to", self._folder), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def _reserve_segment(self, rows: int) -> int:
        query = "INSERT INTO segments (file, rows, sha256) VALUES ('', ?, '') RETURNING key"
        return int(self._values(query, rows)[0])

    def _fill_segment(self, segment: int, columns: Mapping[str, Array]) -> None:
        file, sha256 = write_segment(self._folder, columns)
        self._database.execute(
            "UPDATE segments SET file = ?, sha256 = ? WHERE key = ?", (file, sha256, segment)
        )

    def _vectors_changed(self) -> None:
        self._database.execute(
            "UPDATE settings SET value = ? WHERE name = 'vectors_version'", (uuid.uuid4().hex,)
        )

    def _details(self, record: StoredRecord) -> tuple[object, ...]:
        source = record.source
        return (
            record.caption,
            json.dumps(record.metadata, ensure_ascii=False),
            source.root and self._root_key(source.root),
            source.path and os.fsencode(source.path),
            source.page,
            source.stamp,
            source.fingerprint,
            *record.size,
        )

    def _root_key(self, root: Path) -> int:
        path = os.fsencode(root)
        self._database.execute("INSERT OR IGNORE INTO roots (path) VALUES (?)", (path,))
        return int(self._values("SELECT key FROM roots WHERE path = ?", path)[0])

    def _derive(self, key: int, record: StoredRecord) -> None:
        self._set_fields(key, record.metadata)
        self._database.execute(
            f"REPLACE INTO marks SELECT key, {RECORD_CHECKSUM}, ?, ? FROM records WHERE key = ?",
            (record.deferred, record.blank, key),
        )

    def _set_fields(self, key: int, metadata: Mapping[str, object]) -> None:
        self._database.execute("DELETE FROM fields WHERE record = ?", (key,))
        self._database.executemany(
            "INSERT OR IGNORE INTO fields VALUES (?, ?, ?)",
            ((name, value, key) for name, value in filter_fields(metadata)),
        )
