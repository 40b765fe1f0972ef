"""Questions to the database."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np

from tgir.arrays import Array, Floats, Ints
from tgir.errors import InputError, StoreError
from tgir.store.faults import explained
from tgir.store.rows import Source, StoredRecord, as_typed, comparable, sought
from tgir.store.segments import Segment, SegmentEntry
from tgir.store.snapshot import Snapshot

# BM25 for a word such as "the" would take most of a query's time, and decide nothing.
MOST_SCORED_MATCHES = 5000

_RECORDS = """
    SELECT records.key, id, caption, metadata, roots.path, records.path, page, stamp, fingerprint,
        width, height, deferred, blank
    FROM records LEFT JOIN roots ON roots.key = root LEFT JOIN marks ON record = records.key
"""


def _quoted(text: str) -> str:
    """So that it is never FTS5 syntax."""
    return '"' + text.replace('"', '""') + '"'


def _distinct(listed: str) -> Ints:
    """The keys in a JSON array, in order. SQLite hands that over far faster than rows."""
    keys = np.sort(np.fromstring(listed[1:-1], np.int64, sep=","))
    return keys[np.diff(keys, prepend=-1) > 0]


class Reader:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self._folder = folder
        self._database = database

    def setting(self, name: str) -> str:
        return str(self._values("SELECT value FROM settings WHERE name = ?", name)[0])

    def format(self) -> int:
        return int(self._values("PRAGMA user_version")[0])

    def lessons(self) -> bytes | None:
        """What was learnt on another index, when this one was created."""
        return next(iter(self._values("SELECT value FROM settings WHERE name = 'lessons'")), None)

    def vectors_version(self) -> str:
        """Changes whenever a vector is added, replaced or removed."""
        return self.setting("vectors_version")

    def count(self) -> int:
        return int(self._values("SELECT count(*) FROM records")[0])

    def count_captioned(self) -> int:
        return int(self._values("SELECT count(*) FROM records WHERE caption != ''")[0])

    def is_empty(self) -> bool:
        return not self.ids(limit=1)

    def ids(self, limit: int = -1) -> list[str]:
        return self._values("SELECT id FROM records ORDER BY key LIMIT ?", limit)

    def ids_of(self, keys: Iterable[int]) -> list[str]:
        query = "SELECT id FROM records WHERE key IN (SELECT value FROM json_each(?))"
        return self._values(query, json.dumps(list(keys)))

    def deferred_ids(self) -> list[str]:
        return self._values("SELECT id FROM marks JOIN records ON key = record WHERE deferred")

    def blank_keys(self) -> Ints:
        return _distinct(self._values("SELECT json_group_array(record) FROM marks WHERE blank")[0])

    def failures(self) -> list[tuple[str, str]]:
        """Each id with its reason."""
        return self._rows("SELECT id, reason FROM failures ORDER BY id")

    def sources_under(self, root: Path) -> dict[str, tuple[Path, int]]:
        """By id, the file and page of each record that came from this folder."""
        query = """SELECT id, records.path, page FROM records JOIN roots ON roots.key = root
            WHERE roots.path = ?"""
        rows = self._rows(query, os.fsencode(root))
        return {name: (root / os.fsdecode(path), page) for name, path, page in rows}

    def sample_row(self) -> dict[str, Array]:
        """One row of each vector column; nothing while there are none."""
        if not (entries := self.segments()):
            return {}
        smallest = Segment(self._folder, min(entries, key=lambda entry: entry.rows))
        smallest.verify()
        return {name: column[0] for name, column in smallest.columns.items()}

    def roots(self) -> list[Path]:
        used = self._values("SELECT path FROM roots WHERE key IN (SELECT root FROM records)")
        return sorted(Path(os.fsdecode(path)) for path in used)

    def field_names(self) -> list[str]:
        """Hops from each to the next, where DISTINCT would read every row."""
        return self._values(
            """WITH RECURSIVE names (last) AS (
                SELECT min(name) FROM fields UNION ALL
                SELECT (SELECT min(name) FROM fields WHERE name > last) FROM names
                WHERE last NOTNULL
            ) SELECT last FROM names WHERE last NOTNULL"""
        )

    def field_values(self, name: str, containing: str, count: int) -> list[tuple[str, int]]:
        """The commonest, each spelt as one of its records has it, with how many do."""
        query = """SELECT value, count(*), min(record) FROM fields
            WHERE name = ? AND instr(value, ?) GROUP BY value
            ORDER BY count(*) DESC, value LIMIT ?"""
        rows = self._rows(query, self._field(name), comparable(containing), count)
        records = self.records(key for *_, key in rows)
        return [(as_typed(records[key].metadata, value), held) for value, held, key in rows]

    def page(
        self, where: Mapping[str, object] | None, start: int, count: int
    ) -> list[StoredRecord]:
        passing = [json.dumps(self.keys_where(where).tolist())] if where else []
        condition = "key IN (SELECT value FROM json_each(?))" if where else "true"
        query = f"SELECT key FROM records WHERE {condition} ORDER BY id LIMIT ? OFFSET ?"
        records = self.records(keys := self._values(query, *passing, count, start))
        return [records[key] for key in keys]

    def key_of(self, record_id: str) -> int | None:
        return next(iter(self._values("SELECT key FROM records WHERE id = ?", record_id)), None)

    def record(self, record_id: str) -> StoredRecord | None:
        return next(iter(self._records("id = ?", record_id).values()), None)

    def records(self, keys: Iterable[int]) -> dict[int, StoredRecord]:
        listed = json.dumps(list(map(int, keys)))
        return self._records("records.key IN (SELECT value FROM json_each(?))", listed)

    def all_records(self) -> dict[int, StoredRecord]:
        return self._records("true")

    def keys_where(self, conditions: Mapping[str, object]) -> Ints:
        """The records, in order, that meet every condition. There must be at least one."""
        found: list[Ints] = []
        for name, value in conditions.items():
            query = """SELECT json_group_array(record) FROM fields
                WHERE name = ? AND value IN (SELECT value FROM json_each(?))"""
            (listed,) = self._values(query, self._field(name), json.dumps(sought(value)))
            found.append(_distinct(listed))
        return reduce(partial(np.intersect1d, assume_unique=True), found)

    def keyword_matches(self, term: str) -> tuple[Ints, Floats]:
        """The records whose caption holds `term`, and its BM25 score in each."""
        quoted, match = _quoted(term), "FROM keywords WHERE keywords MATCH ?"
        (listed,) = self._values(f"SELECT json_group_array(rowid) {match}", quoted)
        keys = _distinct(listed)
        if len(keys) > MOST_SCORED_MATCHES:
            return keys, np.ones(len(keys), np.float32)
        scores = self._values(f"SELECT -bm25(keywords) {match} ORDER BY rowid", quoted)
        return keys, np.array(scores, np.float32)

    def captions_with(self, phrase: str) -> dict[int, str]:
        """By key, those that hold the phrase's words in a row. None, if it is very common."""
        rows = self._rows(
            "SELECT rowid, caption FROM keywords WHERE keywords MATCH ? LIMIT ?",
            _quoted(phrase),
            MOST_SCORED_MATCHES + 1,
        )
        return dict(rows) if len(rows) <= MOST_SCORED_MATCHES else {}

    def segments(self) -> list[SegmentEntry]:
        rows = self._rows("SELECT key, file, rows, sha256 FROM segments ORDER BY key")
        return [SegmentEntry(*row) for row in rows]

    def pin_vectors(
        self, entries: Iterable[SegmentEntry] | None = None, earlier: Snapshot | None = None
    ) -> Callable[..., Snapshot]:
        """Map the segments now. The slow part, checking them, can follow the transaction.

        Those of an `earlier` snapshot are not checked twice. Give the result `check=False` to leave
        the checks to `Snapshot.verify`.
        """
        dead = defaultdict(list)
        for segment, row in self._rows("SELECT segment, row FROM tombstones"):
            dead[segment].append(row)
        chosen = self.segments() if entries is None else entries
        known = {segment.entry: segment for segment in (earlier.segments if earlier else ())}
        segments = [known.get(entry) or Segment(self._folder, entry) for entry in chosen]

        def load(check: bool = True) -> Snapshot:
            for segment in segments if check else ():
                segment.verify()
            return Snapshot(segments, dead)

        return load

    def _field(self, name: str) -> str:
        if not self._values("SELECT 1 FROM fields WHERE name = ? LIMIT 1", comparable(name)):
            raise InputError(
                f"No record has a field {name!r}. "
                f"The fields are: {', '.join(self.field_names()) or 'none'}."
            )
        return comparable(name)

    def _rows(self, query: str, *parameters: object) -> list[Any]:
        with explained("read", self._folder):
            try:
                return self._database.execute(query, parameters).fetchall()
            except UnicodeEncodeError as error:
                raise InputError(
                    f"{error.object!r} is not valid Unicode. Type it again."
                ) from error

    def _values(self, query: str, *parameters: object) -> list[Any]:
        return [value for (value,) in self._rows(query, *parameters)]

    def _records(self, condition: str, *parameters: str) -> dict[int, StoredRecord]:
        records = {}
        for row in self._rows(f"{_RECORDS} WHERE {condition}", *parameters):
            key, record_id, caption, metadata, root, path, *rest, width, height, deferred, blank = (
                row
            )
            root, path = (name and Path(os.fsdecode(name)) for name in (root, path))
            source = Source(root, path, *rest)
            try:
                fields = json.loads(metadata)
            except ValueError as error:
                raise StoreError(f"{self._folder} is damaged. Run `tgir verify`.") from error
            records[key] = StoredRecord(
                record_id, caption, fields, source, (width, height), bool(deferred), bool(blank)
            )
        return records
