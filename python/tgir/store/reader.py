"""Questions to the database."""

import hashlib
import json
import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from tgir.arrays import Array, Ints, Mask
from tgir.catalogue.choices import ChosenColumns, RowFit, digest_of
from tgir.errors import InputError, StoreError
from tgir.pictures.boxes import as_box
from tgir.recipe import Recipe
from tgir.sources.kinds import stored_source
from tgir.sources.remote.address import Address, Place, is_address
from tgir.sources.source import Source
from tgir.store import formats
from tgir.store.faults import damaged, explained
from tgir.store.filters import Filter, comparable
from tgir.store.inverted import FieldIndex, InvertedIndex
from tgir.store.log import ChangeLog
from tgir.store.memo import Memo
from tgir.store.rows import Provenance, StoredRecord, Word
from tgir.store.segments import Segment, SegmentEntry
from tgir.store.snapshot import Snapshot
from tgir.text.spelling import folded, id_spelling

T = TypeVar("T")

_RECORDS = """
    SELECT key, id, caption, metadata, root, path, page, stamp, fingerprint, width, height,
        deferred, blank, caption_by, fields_by, box, words, digests, disputes
    FROM records LEFT JOIN marks ON marks.record = key LEFT JOIN frames ON frames.record = key
        LEFT JOIN provenance ON provenance.record = key
        LEFT JOIN lettering ON lettering.record = key
        LEFT JOIN catalogue_cells ON catalogue_cells.record = key
"""
EVERY_PAGE = "#*"
"""Withdrawing a file's id with this ending withdraws its pages, also those that it gains later."""
AMONG = "IN (SELECT value FROM json_each(?))"
SAMPLED_CAPTIONS = 200


def withdrawal(record_id: str) -> bytes:
    """What is kept of a removed record: enough to know its id again, but not to read it."""
    return hashlib.sha256(record_id.encode(errors="surrogatepass")).digest()


class Heritage(NamedTuple):
    """The decisions that keep records closed or out of an index, as the database stores them."""

    withdrawals: Sequence[bytes]
    matched_rows: Sequence[tuple[str, str]]
    chosen_columns: Mapping[Place, str]


class Reader:
    """One transaction's view of an index."""

    def __init__(
        self,
        folder: Path,
        database: sqlite3.Connection,
        memo: Memo | None = None,
        inverted: InvertedIndex | None = None,
    ) -> None:
        self._folder, self._database, self._memo = folder, database, memo or Memo()
        self._inverted = inverted

    @property
    def inverted(self) -> InvertedIndex:
        """The records' words and values, which only a reader from `Store.searching` has."""
        assert self._inverted
        return self._inverted

    def setting(self, name: str) -> str:
        if (value := self._setting(name)) is None:
            raise damaged(self._folder, f"its setting {name} is lost")
        return str(value)

    def require_sound_recipe(self) -> None:
        """Format 1 has no checksum."""
        formats.with_checksums(self._database)
        if self.format() > 1 and self._values(formats.HAS_SOUND_RECIPE) != [True]:
            raise damaged(self._folder, "its recipe fails its checksum")

    def format(self) -> int:
        return int(self._values("PRAGMA user_version")[0])

    def recipe(self) -> Recipe:
        """As it is stored."""
        try:
            return Recipe.parse_stored(json.loads(self.setting("recipe")), self._folder)
        except InputError:
            self.require_sound_recipe()
            raise
        except ValueError as error:
            raise damaged(self._folder, "its recipe is garbled") from error

    def upgrade_source(self) -> str | None:
        """The index that `tgir upgrade` made this one from, unless it has changed since."""
        return cast("str | None", self._setting(formats.UPGRADE_OF))

    def withdrawals(self) -> list[bytes]:
        """What `withdrawal` gave for each id that stays out."""
        return self._values("SELECT digest FROM withdrawn")

    def fitted_elsewhere(self) -> bytes | None:
        """The parameters that were fitted on another index, when this one was created."""
        return cast("bytes | None", self._setting("lessons"))

    def vectors_version(self) -> str:
        """Changes whenever a vector is added, replaced or removed."""
        return self.setting(formats.VECTORS_VERSION)

    def version(self) -> str:
        """Changes with the pictures that this reader can see."""
        return self.vectors_version()

    def visible_keys(self) -> Ints | None:
        """In order. None if nothing is kept from this reader."""
        return None

    def naming(self, name: str) -> str:
        """How an error speaks of an id or field that was asked for and not found."""
        return f"{name!r:.200}"

    def count(self) -> int:
        if self._inverted:
            return self._inverted.count
        return int(self._values("SELECT count(*) FROM records")[0])

    def count_captioned(self) -> int:
        return int(self._values("SELECT count(*) FROM records WHERE caption != ''")[0])

    def is_empty(self) -> bool:
        return not self.ids(limit=1)

    def ids(self, limit: int = -1) -> list[str]:
        return self._values("SELECT id FROM records ORDER BY key LIMIT ?", limit)

    def ids_of(self, keys: Iterable[int]) -> list[str]:
        query = f"SELECT id FROM records WHERE key {AMONG}"
        return self._values(query, json.dumps(list(keys)))

    def deferred_ids(self) -> list[str]:
        return self._values("SELECT id FROM marks JOIN records ON key = record WHERE deferred")

    def blank_keys(self) -> Ints:
        return np.unique(self._listed("SELECT json_group_array(record) FROM marks WHERE blank"))

    def failures(self) -> list[tuple[str, str]]:
        """Each id with its reason."""
        return self._rows("SELECT id, reason FROM failures ORDER BY id")

    def withdrawn(self, ids: Iterable[str]) -> list[str]:
        """Those of these ids that were removed by name, and have not been asked for since."""
        digests = set(self.withdrawals())
        return [name for name in ids if withdrawal(name) in digests] if digests else []

    def pages_named_after(self, record_id: str) -> dict[str, Source]:
        """Return the source of each record whose id is this one followed by "#" and more."""
        found = self._records("id > ? AND id < ?", f"{record_id}#", f"{record_id}$")
        return {record.id: record.source for record in found.values()}

    def row_fits(self, ids: Iterable[str]) -> dict[str, RowFit]:
        """Return the fit of the row that each id last took, even if its record has gone since."""
        names = {digest_of(name): name for name in ids}
        query = f"SELECT id_digest, fit FROM matched_rows WHERE id_digest {AMONG}"
        rows = self._rows(query, json.dumps(list(names)))
        return {names[digest]: self._decoded(RowFit.from_json, fit) for digest, fit in rows}

    def chosen_columns(self, root: Place) -> ChosenColumns:
        """Return the columns by which this folder's catalogue was last read."""
        under_root = "root = (SELECT key FROM roots WHERE path = ?)"
        query = f"SELECT chosen FROM catalogue_columns WHERE {under_root}"
        for chosen in self._values(query, os.fsencode(root)):
            return self._decoded(ChosenColumns.from_json, chosen)
        query = f"SELECT key FROM records WHERE {under_root} AND caption != '' ORDER BY key"
        keys = self._values(query, os.fsencode(root))
        sample = self.records(keys[:: len(keys) // SAMPLED_CAPTIONS + 1]).values()
        catalogued = [record for record in sample if record.provenance.caption == "catalogue"]
        return ChosenColumns(
            captions=frozenset(record.caption for record in catalogued),
            fields=frozenset(
                folded(name)
                for record in catalogued
                for name in record.metadata
                if record.provenance.of_field(name) == "catalogue"
            ),
        )

    def upgrade_heritage(self) -> Heritage:
        """Return what an upgrade must carry into a new index besides the records."""
        query = "SELECT path, chosen FROM catalogue_columns JOIN roots ON key = root"
        return Heritage(
            withdrawals=self.withdrawals(),
            matched_rows=self._rows("SELECT id_digest, fit FROM matched_rows"),
            chosen_columns={self._root(path): chosen for path, chosen in self._rows(query)},
        )

    def upgraded_erasure(self) -> str:
        """Return the token of the last erasure that an upgrade has carried into this index."""
        return str(self._setting(formats.UPGRADED_ERASURE) or "")

    def fingerprints(self) -> set[str]:
        return set(self._values("SELECT fingerprint FROM records"))

    def sources_under(self, root: Place) -> dict[str, Source]:
        """By id, the source of each record that came from this folder."""
        query = """SELECT id, path, page, stamp FROM records
            WHERE root = (SELECT key FROM roots WHERE path = ?)"""
        rows = self._rows(query, os.fsencode(root))
        return {name: self._source(root, *source) for name, *source in rows}

    def sample_sources(self, roots: int, each: int) -> dict[Place, list[Source]]:
        """Up to `each` originals of up to so many `roots`, both spread evenly."""
        used, samples = self._used_roots(), {}
        rest = "FROM records WHERE root = ?1 AND key >= ?2 ORDER BY key"
        for key, root in used[:: len(used) // roots + 1]:
            ends = [
                self._values(f"SELECT key {rest} {way} LIMIT 1", key, 0)[0] for way in ("", "DESC")
            ]
            starts = set(np.linspace(ends[0], ends[1], each).round().astype(int).tolist())
            paths = {self._values(f"SELECT path {rest} LIMIT 1", key, at)[0] for at in starts}
            samples[root] = [self._source(root, path) for path in paths]
        return samples

    def sample_row(self) -> dict[str, Array]:
        """One row of each vector column; nothing while there are none."""
        if not (entries := self.segments()):
            return {}
        smallest = Segment(self._folder, min(entries, key=lambda entry: entry.rows))
        smallest.verify()
        return {name: column[0] for name, column in smallest.columns.items()}

    def stored_row(self, key: int) -> dict[str, Array]:
        """A record's vectors, unchecked. Nothing, if their file is damaged."""
        query = "SELECT segment, row FROM records WHERE key = ?"
        for segment, row in self._rows(query, key):
            for entry in (entry for entry in self.segments() if entry.key == segment):
                with suppress(StoreError, IndexError):
                    return {k: v[row] for k, v in Segment(self._folder, entry).columns.items()}
        return {}

    def roots(self) -> list[Place]:
        return sorted((root for _, root in self._used_roots()), key=str)

    def field(self, name: str) -> FieldIndex:
        """Return a field of the inverted index, by its name as a caller spells it.

        Raises:
            InputError: No record has the field. A slip must not pass for an empty answer.
        """
        if not (field := self.inverted.field(comparable(name))):
            raise InputError(
                f"No record has a field {self.naming(name)}. "
                f"The fields are: {', '.join(self.inverted.fields) or 'none'}."
            )
        return field

    def passing(self, where: Filter) -> Mask | None:
        """By key, the records that meet every condition. None, if there is no condition."""

        def found() -> Mask:
            masks = (self.field(each.field).passing(each) for each in where.conditions)
            return reduce(np.logical_and, masks, self.inverted.visible)

        return self.remembered(where, found) if where else None

    def page(self, where: Filter, start: int, count: int) -> list[StoredRecord]:
        """In the order of their ids."""
        query = "SELECT json_group_array(key) FROM (SELECT key FROM records ORDER BY id)"
        keys = self.remembered("by id", lambda: self._listed(query))
        if (passing := self.passing(where)) is not None:
            keys = keys[passing[keys]]
        return self.require_records(keys[start:][:count].tolist())

    def changed_after(self, number: int, count: int) -> list[tuple[int, int]]:
        """The number and key of the next changes to records that are still there."""
        query = """SELECT number, record FROM changes CROSS JOIN records ON key = record
            WHERE number > ? ORDER BY number LIMIT ?"""
        return self._rows(query, number, count)

    def unlettered(self) -> list[int]:
        """The keys of the records whose lettering has not been read."""
        return self._values(
            "SELECT key FROM records WHERE key NOT IN (SELECT record FROM lettering) ORDER BY key"
        )

    def key_of(self, record_id: str) -> int | None:
        return next(iter(self._values("SELECT key FROM records WHERE id = ?", record_id)), None)

    def find_key(self, given: str) -> int | None:
        """Of a caller's id. Ids are in NFC, but macOS decomposes names, and a shell gives bytes."""
        if not isinstance(given, str):
            raise InputError(f"An id is a string, not {given!r}.")
        is_text = not any("\udc80" <= letter <= "\udcff" for letter in given)
        return (is_text and self.key_of(given)) or self.key_of(id_spelling(given))

    def require_key(self, given: str) -> int:
        """The same, or InputError."""
        if (key := self.find_key(given)) is not None:
            return key
        example = "".join(f" Its ids look like {other!r}." for other in self.ids(limit=1))
        raise InputError(f"The index has no record {self.naming(given)}.{example}")

    def require_record(self, given: str) -> StoredRecord:
        """By a caller's id."""
        return self.require_records([self.require_key(given)])[0]

    def record(self, record_id: str) -> StoredRecord | None:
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
        listed = json.dumps(list(map(int, keys)))
        return self._records(f"key {AMONG}", listed)

    def require_records(self, keys: list[int]) -> list[StoredRecord]:
        """For keys that this same commit gave."""
        if not all(isinstance(key, int) for key in keys) or (
            (records := self.records(keys)).keys() != set(keys)
        ):
            raise damaged(self._folder, "it refers to records that it has lost")
        return [records[key] for key in keys]

    def all_records(self) -> dict[int, StoredRecord]:
        return self._records("true")

    def keys_where(self, where: Filter, among: Sequence[int] | None = None) -> Ints:
        """The records, in order, that meet every condition, out of all or of those `among`."""
        passing = self.passing(where)
        if among is None:
            return np.flatnonzero(self.inverted.visible if passing is None else passing)
        keys = np.unique(np.array(among, np.int64))
        return keys if passing is None else keys[passing.take(keys, mode="clip")]

    def remembered(self, question: Hashable, answer: Callable[[], T]) -> T:
        """What `answer` gives, which is kept until a record changes."""
        with explained("read", self._folder):
            version = ChangeLog(self._folder, self._database).version
        return self._memo.get(version, question, answer)

    def captions(self, keys: Sequence[int]) -> dict[int, str]:
        """By key, those of the records that there are."""
        query = f"SELECT key, caption FROM records WHERE key {AMONG}"
        return dict(self._rows(query, json.dumps(keys)))

    def segments(self) -> list[SegmentEntry]:
        rows = self._rows("SELECT key, file, rows, sha256 FROM segments ORDER BY key")
        for _, file, count, sha256 in rows:
            is_typed = isinstance(file, str) and isinstance(count, int) and count > 0
            if not (is_typed and re.fullmatch("[0-9a-f]{64}", str(sha256))):
                raise damaged(self._folder, "its list of segments is garbled")
        return [SegmentEntry(*row) for row in rows]

    def tombstones(self) -> dict[int, list[int]]:
        """The dead rows of each segment that has some."""
        dead = defaultdict(list)
        for segment, row in self._rows("SELECT segment, CAST(row AS INTEGER) FROM tombstones"):
            dead[segment].append(row)
        return dict(dead)

    def open_snapshot(self, earlier: Snapshot | None = None) -> Callable[..., Snapshot]:
        """Open the segments now. The slow part, checking them, can follow the transaction.

        Those of an `earlier` snapshot are not checked twice. Give the result `check=False` to leave
        the checks to `Snapshot.verify`.
        """
        dead = self.tombstones()
        known = {segment.entry: segment for segment in (earlier.segments if earlier else ())}
        segments = [known.get(entry) or Segment(self._folder, entry) for entry in self.segments()]

        def load(check: bool = True) -> Snapshot:
            for segment in segments if check else ():
                segment.verify()
            return Snapshot(segments, dead)

        return load

    @property
    def _most_parameters(self) -> int:
        """How many one statement may take. Before SQLite 3.32, that is only 999."""
        return self._database.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER)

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

    def _listed(self, query: str) -> Ints:
        """The keys in one JSON array. SQLite hands that over far faster than rows."""
        (listed,) = self._values(query)
        try:
            return np.fromstring(listed[1:-1], np.int64, sep=",")
        except ValueError as error:
            raise damaged(self._folder, "its keys are garbled") from error

    def _decoded(self, from_json: Callable[[str], T], text: str) -> T:
        try:
            return from_json(text)
        except (ValueError, TypeError):
            raise damaged(self._folder, "what it remembers of a catalogue is garbled") from None

    def _setting(self, name: str) -> object:
        return next(iter(self._values("SELECT value FROM settings WHERE name = ?", name)), None)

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
        rows = self._rows(f"{_RECORDS} WHERE {condition}", *parameters)
        query = "SELECT path FROM roots WHERE key = ?"
        roots = {
            key: self._root(path)
            for key in {row[4] for row in rows}
            for path in self._values(query, key)
        }
        return {row[0]: self._record(roots, *row[1:]) for row in rows}

    def _record(self, roots: dict[int, Place], *row: Any) -> StoredRecord:
        name, caption, metadata, root, path, page, stamp, fingerprint, *rest = row
        width, height, deferred, blank, caption_by, fields_by, box, words, digests, disputes = rest
        try:
            fields, authors = json.loads(metadata), json.loads(fields_by or "{}")
            provenance = Provenance(
                caption=caption_by or "catalogue",
                fields=authors,
                digests=digests and dict(json.loads(digests)),
                disputes=dict(json.loads(disputes or "{}")),
            )
            frame = box and as_box(json.loads(box))
            lettering = words and tuple(Word(t, as_box(b), n) for t, b, n in json.loads(words))
        except (ValueError, TypeError, InputError):
            fields = authors = None
        kinds = tuple(map(type, (name, caption, fields, authors, page, fingerprint, width, height)))
        if kinds != (str, str, dict, dict, int, str, int, int):
            raise damaged(self._folder, "a record is garbled")
        source = self._source(roots.get(root), path, page, stamp, fingerprint)
        marks = bool(deferred), bool(blank)
        return StoredRecord(
            name,
            caption,
            fields,
            source,
            (width, height),
            *marks,
            provenance,
            frame,
            None,
            lettering,
        )
