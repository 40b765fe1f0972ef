"""Turning records into rows of the database's tables, inside a transaction of the writer."""

import json
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate, chain

from tgir.sources.remote.address import Place
from tgir.store.formats import (
    RECORD_CHECKSUM,
)
from tgir.store.reader import EVERY_PAGE, Reader, withdrawal
from tgir.store.roles import Proposal, store_proposal
from tgir.store.rows import StoredRecord
from tgir.store.transaction import AMONG

DETAILS = "caption, metadata, root, path, page, stamp, fingerprint, width, height"
"""The columns of `records` that an edit may change without touching its vectors."""
MOST_INSERTED_ROWS = 512


class RecordStaging(Reader):
    """The part of the writer that knows which tables hold a record. It never commits."""

    def _forget_absence(self, ids: Sequence[str]) -> None:
        """Forget that the staged records, which have these ids, once failed or were withdrawn."""
        self._database.execute("DELETE FROM failures WHERE id IN (SELECT id FROM incoming)")
        if self._values("SELECT 1 FROM withdrawn LIMIT 1"):
            names = (name + ending for name in ids for ending in ("", EVERY_PAGE))
            self._database.executemany(
                "DELETE FROM withdrawn WHERE digest = ?", zip(map(withdrawal, names))
            )

    def _store_prints(self, records: Sequence[StoredRecord], keys: Sequence[int]) -> None:
        rows = [
            (key, json.dumps(record.prints), record.has_stated_prints, record.picture_count - 1)
            for key, record in zip(keys, records, strict=True)
            if record.prints
        ]
        self._insert("INSERT INTO prints", rows)

    def _drop_prints(self, ids: Sequence[str]) -> None:
        """Forget these records' prints, and mark their rows as dead. A trigger marks the scans'."""
        query = (
            "SELECT key, segment, row, rows FROM records JOIN prints ON record = key WHERE id = ?"
        )
        for name in ids if self._values("SELECT 1 FROM prints LIMIT 1") else ():
            for key, segment, row, count in self._rows(query, name):
                self._insert(
                    "INSERT INTO tombstones", [(segment, row + 1 + n) for n in range(count)]
                )
                self._database.execute("DELETE FROM prints WHERE record = ?", (key,))

    def _stage(self, records: Sequence[StoredRecord]) -> set[int]:
        """Put records in the temporary table `incoming`, so that one statement can write them.

        Returns:
            The keys of the existing records that get a different picture.
        """
        roots = {root: self._source_key(root) for root in {r.source.root for r in records}}
        self._database.execute(
            f"""CREATE TEMP TABLE IF NOT EXISTS incoming
            (row INTEGER PRIMARY KEY, id TEXT UNIQUE, {DETAILS})"""
        )
        self._database.execute("DELETE FROM incoming")
        first_rows = accumulate((r.picture_count for r in records), initial=0)
        rows = [
            (
                *(row, r.id, r.caption, json.dumps(r.metadata, ensure_ascii=False)),
                *(roots[r.source.root], r.source.packed_path()),
                *(r.source.page, r.source.stamp, r.source.fingerprint, *r.size),
            )
            for row, r in zip(first_rows, records, strict=False)
        ]
        self._insert("REPLACE INTO incoming", rows)
        self._propose_roles(records, roots)
        query = """SELECT key FROM incoming AS new CROSS JOIN records AS old USING (id)
            WHERE (new.fingerprint, new.page) != (old.fingerprint, old.page)"""
        return set(self._values(query))

    def _propose_roles(
        self, records: Sequence[StoredRecord], keys: Mapping[Place | None, int | None]
    ) -> None:
        """Store roles for the fields that are new to their sources, given each root's key."""
        by_root = defaultdict(list)
        for record in records:
            by_root[keys[record.source.root]].append(record.metadata)
        for root, metadata in by_root.items():
            stored = self._values("SELECT proposal FROM proposed_roles WHERE root IS ?", root)
            before = self._decoded(Proposal.from_json, stored[0]) if stored else Proposal()
            if (after := before.extended(metadata)) != before or not stored:
                store_proposal(self._database, root, after)

    def _forget_lost_fields(self) -> None:
        """Drop from each proposal the fields that no record has, as a name may be a secret too."""
        holder = "SELECT 1 FROM records WHERE root IS ? AND instr(metadata, ?) LIMIT 1"
        for root, text in self._rows("SELECT root, proposal FROM proposed_roles"):
            proposal = self._decoded(Proposal.from_json, text)
            keys = {name: json.dumps(name, ensure_ascii=False) + ":" for name in proposal.judged}
            held = [name for name, key in keys.items() if self._values(holder, root, key)]
            store_proposal(self._database, root, proposal.only(held))

    def _insert(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        """Insert many rows with each statement, as `executemany` gives up the GIL after each."""
        step = min(MOST_INSERTED_ROWS, self._most_parameters // len(rows[0])) if rows else 1
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            places = ", ".join([f"({', '.join('?' * len(some[0]))})"] * len(some))
            self._database.execute(f"{statement} VALUES {places}", [*chain.from_iterable(some)])

    def _root_key(self, root: Place) -> int:
        """Return a root's key, adding the root if it is new."""
        path = os.fsencode(root)
        self._database.execute("INSERT OR IGNORE INTO roots (path) VALUES (?)", (path,))
        return int(self._values("SELECT key FROM roots WHERE path = ?", path)[0])

    def _source_key(self, root: Place | None) -> int | None:
        return None if root is None else self._root_key(root)

    def _fill_side_tables(self, records: Sequence[StoredRecord], replaced: set[int]) -> list[int]:
        """Fill the side tables for the staged records, and return their keys in order.

        The records whose keys are in `replaced` have new pictures, and so lose their lettering.
        """
        written = "FROM records WHERE id IN (SELECT id FROM incoming)"
        key_of = dict(self._rows(f"SELECT id, key {written}"))
        by_key = {key_of[record.id]: record for record in records}
        deferred = json.dumps([key for key, record in by_key.items() if record.deferred])
        blank = json.dumps([key for key, record in by_key.items() if record.blank])
        self._database.execute(
            f"REPLACE INTO marks SELECT key, {RECORD_CHECKSUM}, key {AMONG}, key {AMONG} {written}",
            (deferred, blank),
        )
        for table in ("provenance", "frames", "lettering", "catalogue_cells"):
            self._database.execute(f"DELETE FROM {table} WHERE record IN (SELECT key {written})")
        read = (
            (key, r) for key, r in by_key.items() if r.lettering is not None and key not in replaced
        )
        self._insert(
            "INSERT INTO lettering",
            [(key, "\n".join(r.lettered_lines), json.dumps(r.lettering)) for key, r in read],
        )
        stated = [(key, json.dumps(r.stated_frame)) for key, r in by_key.items() if r.stated_frame]
        self._insert("INSERT INTO frames", stated)
        authors, cells = [], []
        for key, record in by_key.items():
            by = record.provenance
            if by.caption != "catalogue" or by.fields:
                authors.append((key, by.caption, json.dumps(by.fields)))
            if by.digests is not None or by.disputes:
                digests = None if by.digests is None else json.dumps(by.digests)
                cells.append((key, digests, json.dumps(by.disputes) if by.disputes else None))
        self._insert("INSERT INTO provenance", authors)
        self._insert("INSERT INTO catalogue_cells", cells)
        return [key_of[record.id] for record in records]
