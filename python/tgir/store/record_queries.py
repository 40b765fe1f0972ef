"""Looking up records and their sources, and decoding them from their rows."""

import json
import os
from collections import namedtuple
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tgir.arrays import Ints
from tgir.errors import InputError
from tgir.pictures.boxes import as_box
from tgir.sources.kinds import stored_source
from tgir.sources.remote.address import Address, Place, is_address
from tgir.sources.source import Source
from tgir.store.faults import damaged
from tgir.store.rows import Provenance, StoredRecord, Word
from tgir.store.transaction import AMONG, Transaction
from tgir.text.spelling import id_spelling

# The values have no declared types, since a damaged row may hold anything.
_Row = namedtuple(
    "_Row",
    "key id caption metadata root path page stamp fingerprint width height "
    "deferred blank caption_by fields_by box words digests disputes boxes are_stated",
)
_RECORDS = f"""
    SELECT {", ".join(_Row._fields)}
    FROM records LEFT JOIN marks ON marks.record = key LEFT JOIN frames ON frames.record = key
        LEFT JOIN provenance ON provenance.record = key
        LEFT JOIN lettering ON lettering.record = key
        LEFT JOIN catalogue_cells ON catalogue_cells.record = key
        LEFT JOIN prints ON prints.record = key
"""


class RecordQueries(Transaction):
    """The part of a `Reader` that looks up records.

    A record has an id, which its user chose, and a key: an integer that is never used again.
    """

    def naming(self, name: str) -> str:
        """Return how an error message should quote an id or field that was not found."""
        return f"{name!r:.200}"

    def count_captioned(self) -> int:
        """Count the records that have a caption."""
        return int(self._values("SELECT count(*) FROM records WHERE caption != ''")[0])

    def count_prints(self) -> int:
        """Count the prints that are described beside their scans."""
        return int(self._values("SELECT total(rows) FROM prints")[0])

    def is_empty(self) -> bool:
        """Tell whether this reader sees no record."""
        return not self.ids(limit=1)

    def ids(self, limit: int = -1) -> list[str]:
        """Return the records' ids in the order in which they were added, up to `limit` if given."""
        return self._values("SELECT id FROM records ORDER BY key LIMIT ?", limit)

    def ids_of(self, keys: Iterable[int]) -> list[str]:
        """Return the ids of the records with these keys, in no particular order."""
        query = f"SELECT id FROM records WHERE key {AMONG}"
        return self._values(query, json.dumps(list(keys)))

    def require_id(self, key: int) -> str:
        """Return the id for a key that this commit has given, or raise StoreError if it is lost."""
        ids = self.ids_of([key]) if isinstance(key, int) else []
        if not (ids and isinstance(ids[0], str)):
            raise damaged(self._folder, "it refers to records that it has lost")
        return ids[0]

    def deferred_ids(self) -> list[str]:
        """Return the ids of the records whose vectors are still guided by an earlier caption."""
        return self._values("SELECT id FROM marks JOIN records ON key = record WHERE deferred")

    def blank_keys(self) -> Ints:
        """Return the sorted keys of the records whose pictures show nothing."""
        return np.unique(self._listed("SELECT json_group_array(record) FROM marks WHERE blank"))

    def unlettered(self) -> list[int]:
        """Return the keys of the records whose lettering has not been read."""
        return self._values(
            "SELECT key FROM records WHERE key NOT IN (SELECT record FROM lettering) ORDER BY key"
        )

    def changed_after(self, number: int, count: int) -> list[tuple[int, int]]:
        """Return the number and record key of the next `count` changes, leaving out removals."""
        query = """SELECT number, record FROM changes CROSS JOIN records ON key = record
            WHERE number > ? ORDER BY number LIMIT ?"""
        return self._rows(query, number, count)

    def key_of(self, record_id: str) -> int | None:
        """Return the key of the record with exactly this id, or None."""
        return next(iter(self._values("SELECT key FROM records WHERE id = ?", record_id)), None)

    def find_key(self, given: str) -> int | None:
        """Return the key for an id as a caller gives it, or None.

        Ids are stored in NFC, but macOS decomposes names, and a shell may give undecodable bytes.
        """
        if not isinstance(given, str):
            raise InputError(f"An id is a string, not {given!r}.")
        is_text = not any("\udc80" <= letter <= "\udcff" for letter in given)
        return (is_text and self.key_of(given)) or self.key_of(id_spelling(given))

    def require_key(self, given: str) -> int:
        """Return the key for an id as a caller gives it, or raise InputError."""
        if (key := self.find_key(given)) is not None:
            return key
        example = "".join(f" Its ids look like {other!r}." for other in self.ids(limit=1))
        raise InputError(f"The index has no record {self.naming(given)}.{example}")

    def require_record(self, given: str) -> StoredRecord:
        """Return the record for an id as a caller gives it, or raise InputError."""
        return self.require_records([self.require_key(given)])[0]

    def record(self, record_id: str) -> StoredRecord | None:
        """Return the record with exactly this id, or None."""
        return next(iter(self._records("id = ?", record_id).values()), None)

    def records_by_id(self, ids: Sequence[str]) -> dict[str, StoredRecord]:
        """Return those of these records that the index holds, by id."""
        # The ids are not passed as JSON, as SQLite would cut one short at a NUL.
        found: list[StoredRecord] = []
        for start in range(0, len(ids), self._most_parameters):
            some = ids[start : start + self._most_parameters]
            found += self._records(f"id IN ({', '.join('?' * len(some))})", *some).values()
        return {record.id: record for record in found}

    def records(self, keys: Iterable[int]) -> dict[int, StoredRecord]:
        """Return those of the records with these keys that the index holds, by key."""
        listed = json.dumps(list(map(int, keys)))
        return self._records(f"key {AMONG}", listed)

    def require_records(self, keys: list[int]) -> list[StoredRecord]:
        """Return records in the order of their keys, which this same commit must have given.

        Raises:
            StoreError: One is missing, so the index is damaged.
        """
        if not all(isinstance(key, int) for key in keys) or (
            (records := self.records(keys)).keys() != set(keys)
        ):
            raise damaged(self._folder, "it refers to records that it has lost")
        return [records[key] for key in keys]

    def all_records(self) -> dict[int, StoredRecord]:
        """Return every record, by key."""
        return self._records("true")

    def captions(self, keys: Sequence[int]) -> dict[int, str]:
        """Return the captions of those of these records that the index holds, by key."""
        query = f"SELECT key, caption FROM records WHERE key {AMONG}"
        return dict(self._rows(query, json.dumps(keys)))

    def pages_named_after(self, record_id: str) -> dict[str, Source]:
        """Return the source of each record whose id is this one followed by "#" and more."""
        found = self._records("id > ? AND id < ?", f"{record_id}#", f"{record_id}$")
        return {record.id: record.source for record in found.values()}

    def fingerprints(self) -> set[str]:
        """Return the fingerprints of all the records' sources."""
        return set(self._values("SELECT fingerprint FROM records"))

    def roots(self) -> list[Place]:
        """Return the folders and addresses from which records came, sorted."""
        return sorted((root for _, root in self._used_roots()), key=str)

    def sources_under(self, root: Place) -> dict[str, Source]:
        """Return, by id, the source of each record that came from this root."""
        query = """SELECT id, path, page, stamp FROM records
            WHERE root = (SELECT key FROM roots WHERE path = ?)"""
        rows = self._rows(query, os.fsencode(root))
        return {name: self._source(root, *source) for name, *source in rows}

    def sample_sources(self, roots: int, each: int) -> dict[Place, list[Source]]:
        """Return up to `each` sources for each of up to so many `roots`, both spread evenly."""
        used, samples = self._used_roots(), {}
        rest = "FROM records WHERE root = ? AND key >= ? ORDER BY key"
        for key, root in used[:: len(used) // roots + 1]:
            (first,) = self._values(f"SELECT key {rest} LIMIT 1", key, 0)
            (last,) = self._values(f"SELECT key {rest} DESC LIMIT 1", key, 0)
            starts = set(np.linspace(first, last, each).round().astype(int).tolist())
            paths = {self._values(f"SELECT path {rest} LIMIT 1", key, at)[0] for at in starts}
            samples[root] = [self._source(root, path) for path in paths]
        return samples

    def _used_roots(self) -> list[tuple[int, Place]]:
        is_used = "key IN (SELECT root FROM records)"
        if self.format() >= 3:  # which has an index for this
            is_used = "EXISTS (SELECT 1 FROM records WHERE root = roots.key)"
        rows = self._rows(f"SELECT key, path FROM roots WHERE {is_used} ORDER BY key")
        return [(key, self._root(path)) for key, path in rows]

    def _root(self, stored: object) -> Place:
        if not isinstance(stored, bytes) or b"\0" in stored:
            raise damaged(self._folder, "a path is garbled")
        return Address(text) if is_address(text := os.fsdecode(stored)) else Path(text)

    def _source(self, root: Place | None, *stored: Any) -> Source:
        try:
            return stored_source(root, *stored)
        except (ValueError, TypeError):
            raise damaged(self._folder, "a path is garbled") from None

    def _records(self, condition: str, *parameters: str) -> dict[int, StoredRecord]:
        """Return the records that meet an SQL condition, by key."""
        rows = list(map(_Row._make, self._rows(f"{_RECORDS} WHERE {condition}", *parameters)))
        roots = {
            key: self._root(path)
            for key in {row.root for row in rows}
            for path in self._values("SELECT path FROM roots WHERE key = ?", key)
        }
        try:
            return {row.key: self._record(row, roots.get(row.root)) for row in rows}
        except (ValueError, TypeError, InputError):
            raise damaged(self._folder, "a record is garbled") from None

    def _record(self, row: _Row, root: Place | None) -> StoredRecord:
        """Decode a row. Damage raises ValueError, TypeError or InputError."""
        metadata, authors = json.loads(row.metadata), json.loads(row.fields_by or "{}")
        texts, numbers = (row.id, row.caption, row.fingerprint), (row.page, row.width, row.height)
        for kind, values in ((str, texts), (int, numbers), (dict, (metadata, authors))):
            if set(map(type, values)) != {kind}:
                raise TypeError
        lettering = row.words and tuple(
            Word(text, as_box(box), line) for text, box, line in json.loads(row.words)
        )
        return StoredRecord(
            id=row.id,
            caption=row.caption,
            metadata=metadata,
            source=self._source(root, row.path, row.page, row.stamp, row.fingerprint),
            size=(row.width, row.height),
            deferred=bool(row.deferred),
            blank=bool(row.blank),
            provenance=Provenance(
                caption=row.caption_by or "catalogue",
                fields=authors,
                digests=row.digests and dict(json.loads(row.digests)),
                disputes=dict(json.loads(row.disputes or "{}")),
            ),
            stated_frame=row.box and as_box(json.loads(row.box)),
            lettering=lettering,
            prints=tuple(map(as_box, json.loads(row.boxes))) if row.boxes else (),
            has_stated_prints=bool(row.are_stated),
        )
