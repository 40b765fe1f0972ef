"""The writer, which changes an index in atomic commits."""

import logging
import os
import sqlite3
import uuid
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock

from tgir.arrays import Array
from tgir.catalogue.choices import ChosenColumns, RowFit, digest_of
from tgir.catalogue.matching.names import split_page
from tgir.errors import StoreError, explain
from tgir.sources.remote.address import Place
from tgir.store.compaction import next_merge
from tgir.store.database import connect
from tgir.store.derived import Derived
from tgir.store.faults import explained
from tgir.store.formats import (
    NEW_COMMIT,
    SETTINGS_CHECKSUM,
    UPGRADE_OF,
    UPGRADED_ERASURE,
    VECTORS_VERSION,
    has_keywords,
    with_checksums,
)
from tgir.store.read_gate import announced_to_readers
from tgir.store.reader import EVERY_PAGE, Heritage, withdrawal
from tgir.store.roles import store_proposal
from tgir.store.rows import StoredRecord
from tgir.store.segments import (
    RECORD_KEYS,
    SEGMENTS,
    SUFFIX,
    Segment,
    joined,
    write_segment,
)
from tgir.store.snapshot import Snapshot
from tgir.store.staging import DETAILS, RecordStaging
from tgir.tensors import Column

LOCK = "writer.lock"
# An inverted index that falls further behind than this is built afresh.
KEPT_COMMITS = 100_000

logger = logging.getLogger(__name__)


class Writer(RecordStaging):
    """The one writer of an index, which can also read it. Get it from a `Store`.

    Each method makes its change in one commit. Any compaction that follows is a further one.

    Attributes:
        lock: The lock that every change needs. It is held unless the writer is `paused`.
    """

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        super().__init__(folder, database)
        with_checksums(database)
        self._checked: Snapshot | None = None
        self._is_upgrading = False
        self._withdrawn_before: set[bytes] | None = None
        self.lock = FileLock(folder / LOCK, thread_local=False)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Let others edit records during slow work. Only `resumed` may write inside this."""
        if self._withdrawn_before is None:
            self._withdrawn_before = set(self.withdrawals())
        self.lock.release()
        try:
            yield
        finally:
            self.resumed()

    def resumed(self) -> AbstractContextManager[object]:
        """Take the lock for a while during a pause, once any edit has finished."""
        with explained("write to", self._folder):
            return self.lock.acquire()

    def removed_meanwhile(self, ids: Sequence[str]) -> set[str]:
        """Return the ids that were withdrawn, alone or with their file, since the first pause."""
        if not (new := set(self.withdrawals()).difference(self._withdrawn_before or ())):
            return set()
        return {
            name
            for name in ids
            if withdrawal(name) in new or withdrawal(split_page(name)[0] + EVERY_PAGE) in new
        }

    @contextmanager
    def on_this_thread(self) -> Iterator["Writer"]:
        """Yield a twin with a connection for this thread. Meanwhile the original may only read."""
        with explained("write to", self._folder):
            database = connect(self._folder, writing=True)
        with closing(database):
            twin = Writer(self._folder, database)
            twin._checked, twin._is_upgrading = self._checked, self._is_upgrading
            twin.lock, twin._withdrawn_before = self.lock, self._withdrawn_before
            yield twin
            self._checked = twin._checked

    def put(
        self, records: Sequence[StoredRecord], columns: Mapping[str, Array], partial: bool = False
    ) -> None:
        """Add or replace records and their vectors.

        Args:
            records: The records. One whose id exists replaces that record, and keeps its key.
            columns: By name, arrays that have a row for each picture. A scan's prints follow it.
            partial: Whether the records all exist, and keep the columns that are not given.
        """
        if partial:
            columns = {**self.present_columns(records), **columns}
        with self._transaction():
            counts = [record.picture_count for record in records]
            segment = self._reserve_segment(sum(counts))
            replaced = self._stage(records)
            self._drop_prints([record.id for record in records])
            self._database.execute(
                f"""INSERT INTO records (id, {DETAILS}, segment, row)
                SELECT id, {DETAILS}, ?1, row FROM incoming WHERE true ORDER BY row
                ON CONFLICT (id) DO UPDATE SET ({DETAILS}, segment, row)
                = (SELECT {DETAILS}, ?1, row FROM incoming WHERE id = excluded.id)""",
                (segment,),
            )
            keys = self._fill_side_tables(records, replaced)
            self._store_prints(records, keys)
            self._forget_absence([record.id for record in records])
            whole = {**columns, RECORD_KEYS: np.repeat(np.array(keys, np.int64), counts)}
            self._fill_segment(segment, {name: Column.of(v) for name, v in whole.items()})
            self._renew_vectors()
            self._log_commit()
        self._compact()

    def amend(self, records: Sequence[StoredRecord]) -> None:
        """Change existing records and keep their vectors, and so their prints."""
        with self._transaction():
            replaced = self._stage(records)
            self._database.execute(
                f"""UPDATE records
                SET ({DETAILS}) = (SELECT {DETAILS} FROM incoming WHERE id = records.id)
                WHERE id IN (SELECT id FROM incoming)"""
            )
            self._fill_side_tables(records, replaced)
            self._log_commit()

    def remove(self, ids: Sequence[str], withdrawing: Sequence[str] = ()) -> None:
        """Remove records and their failures. Later runs leave out the ids in `withdrawing`."""
        with self._transaction():
            self._database.executemany("DELETE FROM failures WHERE id = ?", zip(ids))
            self._drop_prints(ids)
            if self._database.executemany("DELETE FROM records WHERE id = ?", zip(ids)).rowcount:
                self._renew_vectors()
                self._log_commit()
            self._insert("REPLACE INTO withdrawn", list(zip(map(withdrawal, withdrawing))))
        self._compact()

    def remember(self, fits: Mapping[str, RowFit], columns: Mapping[Place, ChosenColumns]) -> None:
        """Store the row that each id has taken, and the columns chosen for each folder."""
        if fits or columns:
            with self._transaction():
                self._store_choices(
                    [(digest_of(name), fit.to_json()) for name, fit in fits.items()],
                    {root: chosen.to_json() for root, chosen in columns.items()},
                )
                if columns:  # A new role changes answers, though it changes no record.
                    self._log_commit()

    def set_recipe(self, recipe: str) -> None:
        """Store a new recipe, as JSON. It must extract the same vectors as the old one."""
        with self._transaction():
            self._database.execute("REPLACE INTO settings VALUES ('recipe', ?)", (recipe,))
            self._database.execute(
                f"REPLACE INTO settings VALUES ('checksum', {SETTINGS_CHECKSUM})"
            )
            self._renew_vectors()

    def begin_upgrade(self, source: str, heritage: Heritage) -> None:
        """Mark the index as a copy of `source`, and take over that index's decisions.

        The mark stays until another writer changes a record.
        """
        self._is_upgrading = True
        with self._transaction():
            self._database.execute("REPLACE INTO settings VALUES (?, ?)", (UPGRADE_OF, source))
            self._database.execute("DELETE FROM withdrawn")
            self._insert("INSERT INTO withdrawn", list(zip(heritage.withdrawals)))
            self._store_choices(heritage.matched_rows, heritage.chosen_columns)
            for root, proposal in heritage.proposals.items():
                store_proposal(self._database, self._source_key(root), proposal)
            self._log_commit()

    def note_upgraded_erasure(self, token: str) -> None:
        """Record that this erasure in the source of an upgrade has been made here too."""
        with self._transaction():
            self._database.execute("REPLACE INTO settings VALUES (?, ?)", (UPGRADED_ERASURE, token))

    def erase(self, derived: Derived) -> None:
        """Wipe from the live files all that is left of removed records and replaced text."""
        self.scrub_database()
        with explained("erase from", self._folder):
            derived.erase()
            dead = self.tombstones()
            for entry in self.segments():
                if entry.key in dead:
                    self.rewrite([Segment(self._folder, entry)], dead)
                    self.sweep()
        with self._transaction():  # This makes other processes let go of what they have derived.
            self._renew_vectors()

    def scrub_database(self) -> None:
        """Wipe deleted text from the database's free pages, and from an old keyword index."""
        with self._transaction():
            self._database.execute(
                """DELETE FROM roots WHERE key NOT IN (SELECT root FROM records WHERE root NOTNULL
                UNION SELECT root FROM failures WHERE root NOTNULL)"""
            )
            self._forget_lost_fields()
            if has_keywords(self._database):
                self._database.execute("INSERT INTO keywords (keywords) VALUES ('rebuild')")
        _, _, file = self._rows("PRAGMA database_list")[0]  # A backup has a draft's name.
        with explained("write to", self._folder), announced_to_readers(Path(file)):
            self._database.execute("VACUUM")

    def rewrite(self, segments: Sequence[Segment], dead: Mapping[int, Sequence[int]]) -> None:
        """Replace these segments by one of their live rows, given the `dead` rows by segment key.

        The rows are streamed in blocks, so a merge holds little in memory.
        """
        live = [(each, each.live_rows(dead.get(each.entry.key, ()))) for each in segments]
        keys = [key for each, rows in live for key in each.keys[rows].tolist()]
        for each in segments if keys else ():
            each.verify()
        with self._transaction():
            if keys:
                new = self._reserve_segment(len(keys))
                self._fill_segment(new, joined([each.streamed(rows) for each, rows in live]))
                self._database.executemany(
                    "UPDATE records SET segment = ?, row = ? WHERE key = ?",
                    (
                        (new, at, key)
                        for at, key in enumerate(keys)
                        if not at or keys[at - 1] != key
                    ),
                )
            self._database.executemany(
                "DELETE FROM segments WHERE key = ?", ((each.entry.key,) for each in segments)
            )

    def note_failures(
        self,
        failures: Sequence[tuple[str, Place | None, str]],
        tried: Container[str],
        folder: Place | None,
    ) -> None:
        """Replace the stored failures of a run by its new ones.

        Args:
            failures: The id, root and reason of each new failure.
            tried: The ids that the run tried, whose old failures are dropped.
            folder: The root that the run listed whole, if any. Its old failures are dropped too.
        """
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
                    (name, self._source_key(root), reason.encode(errors="replace").decode()),
                )

    def rebuild_lookups(self) -> None:
        """Rebuild SQLite's indexes, the log of changes and the version tokens, after damage."""
        with self._transaction():
            self._database.execute("REINDEX")
            self._database.execute(
                "DELETE FROM settings WHERE name NOT IN ('recipe', 'lessons', 'checksum')"
            )
            # With no earlier commit, all that was derived from the log is made again.
            self._database.execute("DELETE FROM commits")
            self._database.execute("DELETE FROM changes")
            self._database.execute("INSERT INTO changes (record) SELECT key FROM records")
            self._renew_vectors()
            self._log_commit()

    def repoint(self, moves: Mapping[Place, Place]) -> None:
        """Record that each of these roots has moved to a new place."""
        with self._transaction():
            keys = {self._root_key(old): self._root_key(new) for old, new in moves.items()}
            # One statement moves all, as one folder's new place may be another's old one.
            self._database.execute("CREATE TEMP TABLE moves (old INTEGER PRIMARY KEY, new INTEGER)")
            self._insert("INSERT INTO moves", list(keys.items()))
            for table in ("records", "failures", "catalogue_columns", "proposed_roles"):
                self._database.execute(
                    f"""UPDATE OR REPLACE {table}
                    SET root = (SELECT new FROM moves WHERE old = root)
                    WHERE root IN (SELECT old FROM moves)"""
                )
            self._database.execute("DROP TABLE moves")
            self._log_commit()

    def sweep(self) -> None:
        """Delete files that no commit lists: compacted ones, and those of a killed writer."""
        live = {entry.file for entry in self.segments()}
        for path in (self._folder / SEGMENTS).glob(f"*{SUFFIX}"):
            if path.name not in live:
                path.unlink()

    def _store_choices(self, fits: Sequence[tuple[str, str]], columns: Mapping[Place, str]) -> None:
        self._insert("REPLACE INTO matched_rows", fits)
        rows = [(self._root_key(root), chosen) for root, chosen in columns.items()]
        self._insert("REPLACE INTO catalogue_columns", rows)

    def present_columns(self, records: Sequence[StoredRecord]) -> dict[str, Array]:
        """Return the stored vectors of existing records, by column, in the records' order."""
        self._checked = live = self.open_snapshot(earlier=self._checked)(check=False)
        positions = live.every_position(np.array([self.key_of(record.id) for record in records]))
        live.verify(positions)
        return {name: live.read(name, positions) for name in live.column_names}

    def _compact(self) -> None:
        """Merge segments and drop dead rows. A failure is only logged, as the commit stands."""
        counts = "SELECT segment, count(*) FROM tombstones GROUP BY segment"
        try:
            with explained("compact", self._folder):
                with self._transaction():  # Dead segments go unread, as they may be damaged.
                    self._database.execute(f"DELETE FROM segments WHERE (key, rows) IN ({counts})")
                self.sweep()
                row_bytes = sum(Segment(self._folder, e).row_bytes for e in self.segments()[:1])
                while entries := next_merge(self.segments(), dict(self._rows(counts)), row_bytes):
                    self.rewrite([Segment(self._folder, e) for e in entries], self.tombstones())
                    self.sweep()
        except (StoreError, MemoryError) as error:
            logger.warning("Space was not reclaimed. %s", explain(error))

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with explained("write to", self._folder), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def _reserve_segment(self, rows: int) -> int:
        query = "INSERT INTO segments (file, rows, sha256) VALUES ('', ?, '')"
        return int(self._database.execute(query, (rows,)).lastrowid or 0)

    def _fill_segment(self, segment: int, columns: Mapping[str, Column]) -> None:
        file, sha256 = write_segment(self._folder, columns)
        self._database.execute(
            "UPDATE segments SET file = ?, sha256 = ? WHERE key = ?", (file, sha256, segment)
        )

    def _renew_vectors(self) -> None:
        self._database.execute(
            "REPLACE INTO settings VALUES (?, ?)", (VECTORS_VERSION, uuid.uuid4().hex)
        )

    def _log_commit(self) -> None:
        """Give this commit a token. Every commit that changes a record needs one."""
        if not self._is_upgrading:
            self._database.execute("DELETE FROM settings WHERE name = ?", (UPGRADE_OF,))
        number = self._database.execute(NEW_COMMIT).lastrowid or 0
        self._database.execute("DELETE FROM commits WHERE number < ?", (number - KEPT_COMMITS,))
