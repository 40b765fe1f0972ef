"""The reader: one transaction's view of an index, with its filters and remembered decisions."""

import copy
import hashlib
import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

import numpy as np

from tgir.arrays import Ints, Mask
from tgir.catalogue.choices import ChosenColumns, RowFit, digest_of
from tgir.errors import InputError
from tgir.sources.remote.address import Place
from tgir.store import formats
from tgir.store.faults import damaged, explained
from tgir.store.filters import Condition, Filter, Missing, comparable
from tgir.store.inverted import ID, Columns, FieldIndex, InvertedIndex
from tgir.store.log import NO_ROOT, ChangeLog
from tgir.store.memo import Memo
from tgir.store.record_queries import RecordQueries
from tgir.store.roles import QUERY_ROLES, Proposal, only_columns, sampled_proposals, settled_roles
from tgir.store.rows import StoredRecord
from tgir.store.transaction import AMONG
from tgir.store.vector_queries import VectorQueries
from tgir.text.spelling import folded

T = TypeVar("T")

EVERY_PAGE = "#*"
"""The ending with which a file's withdrawn id keeps out all its pages, even those added later."""
SAMPLED_CAPTIONS = 200


def withdrawal(record_id: str) -> bytes:
    """Return the hash that is kept of a removed id: enough to know it again, but not to read it."""
    return hashlib.sha256(record_id.encode(errors="surrogatepass")).digest()


class Heritage(NamedTuple):
    """The decisions about an index's sources and records, as the database stores them."""

    withdrawals: Sequence[bytes]
    matched_rows: Sequence[tuple[str, str]]
    chosen_columns: Mapping[Place, str]
    proposals: Mapping[Place | None, Proposal]


class Reader(RecordQueries, VectorQueries):
    """One transaction's view of an index. Get one from `Store.reading` or `Store.searching`.

    Filters and fields need the inverted index, which only a reader from `searching` has.
    """

    def __init__(
        self,
        folder: Path,
        database: sqlite3.Connection,
        memo: Memo | None = None,
        inverted: InvertedIndex | None = None,
    ) -> None:
        super().__init__(folder, database)
        self._memo, self._inverted = memo or Memo(), inverted

    @property
    def inverted(self) -> InvertedIndex:
        """The inverted index of the records' words and values."""
        assert self._inverted
        return self._inverted

    def upgrade_source(self) -> str | None:
        """Return the index that `tgir upgrade` copied this one from, unless this has changed."""
        return cast("str | None", self._setting(formats.UPGRADE_OF))

    def withdrawals(self) -> list[bytes]:
        """Return the `withdrawal` hash of each id that was removed by name and stays out."""
        return self._values("SELECT digest FROM withdrawn")

    def version(self) -> str:
        """Return a token that changes with the pictures that this reader can see."""
        return self.vectors_version()

    def visible_keys(self) -> Ints | None:
        """Return the sorted keys of the records that this reader sees, or None if it sees all."""
        return None

    def count(self) -> int:
        """Count the records that this reader can see."""
        if self._inverted:
            return self._inverted.count
        return int(self._values("SELECT count(*) FROM records")[0])

    def failures(self) -> list[tuple[str, str]]:
        """Return each id that could not be indexed, with the reason."""
        return self._rows("SELECT id, reason FROM failures ORDER BY id")

    def withdrawn(self, ids: Iterable[str]) -> list[str]:
        """Return those of these ids that were removed by name, and have not been restored."""
        digests = set(self.withdrawals())
        return [name for name in ids if withdrawal(name) in digests] if digests else []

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
        proposals = self._proposals()
        return Heritage(
            withdrawals=self.withdrawals(),
            matched_rows=self._rows("SELECT id_digest, fit FROM matched_rows"),
            chosen_columns={self._root(path): chosen for path, chosen in self._rows(query)},
            proposals={root: proposals[key] for key, root in self._sources() if key in proposals},
        )

    def listed_roles(self) -> dict[Place | None, dict[str, list[str]]]:
        """Return the columns that have each role, for each source that has records."""
        roles = self._roles()
        return {root: copy.deepcopy(roles.get(key, {})) for key, root in self._sources()}

    def upgraded_erasure(self) -> str:
        """Return the token of the last erasure that an upgrade has carried into this index."""
        return str(self._setting(formats.UPGRADED_ERASURE) or "")

    def find_field(self, name: str) -> FieldIndex | None:
        """Return what a comparable name means in a query: a role, a field or the id, or None."""
        if name in QUERY_ROLES and (role := self.inverted.joined(name, self._columns_of(name))):
            return role
        return self.inverted.field(name) or (self.inverted.field(ID) if name == "id" else None)

    def field(self, name: str) -> FieldIndex:
        """Return a role, a field or the id, by its name as a caller spells it.

        Raises:
            InputError: No record has the field. A slip must not pass for an empty answer.
        """
        if not (field := self.find_field(comparable(name))):
            raise InputError(
                f"No record has a field {self.naming(name)}. "
                f"The fields are: {', '.join(self.inverted.fields) or 'none'}."
            )
        return field

    def passing(self, where: Filter) -> Mask | None:
        """Return a mask, by key, of the records that pass a filter, or None if it is empty."""

        def found() -> Mask:
            masks = map(self._passing_one, where.conditions)
            return reduce(np.logical_and, masks, self.inverted.visible)

        return self.remembered(where, found) if where else None

    def having(self, name: str) -> Mask:
        """Return a mask, by key, of the visible records that have a value in a role or a field."""
        return self.inverted.visible & ~cast("Mask", self.passing(Filter.of({name: Missing()})))

    def page(self, where: Filter, start: int, count: int) -> list[StoredRecord]:
        """Return `count` of the records that pass a filter, in order of id, from place `start`."""
        query = "SELECT json_group_array(key) FROM (SELECT key FROM records ORDER BY id)"
        keys = self.remembered("by id", lambda: self._listed(query))
        if (passing := self.passing(where)) is not None:
            if ((keys < 0) | (keys >= len(passing))).any():
                raise damaged(self._folder, "its log of changes has lost some records")
            keys = keys[passing[keys]]
        return self.require_records(keys[start:][:count].tolist())

    def keys_where(self, where: Filter, among: Sequence[int] | None = None) -> Ints:
        """Return the sorted keys that pass a filter, out of those `among`, or by default of all."""
        passing = self.passing(where)
        if among is None:
            return np.flatnonzero(self.inverted.visible if passing is None else passing)
        keys = np.unique(np.array(among, np.int64))
        return keys if passing is None else keys[passing.take(keys, mode="clip")]

    def remembered(self, question: Hashable, answer: Callable[[], T]) -> T:
        """Return what `answer` gives, cached under `question` until a record changes."""
        with explained("read", self._folder):
            version = ChangeLog(self._folder, self._database).version
        return self._memo.get(version, question, answer)

    def _passing_one(self, condition: Condition) -> Mask:
        name = condition.field
        if name == "id" and self.inverted.field(name):
            # Many catalogues have a column of that name, and a filter may mean either.
            both = self.inverted.joined(name, ((name, None), (ID, None)))
            return cast("FieldIndex", both).passing(condition)
        if name in QUERY_ROLES and condition.asks_for_missing and not self.find_field(name):
            return self.inverted.visible
        return self.field(name).passing(condition)

    def _sources(self) -> list[tuple[int, Place | None]]:
        """List the number and root of each source that has records."""
        from_memory = self._values("SELECT 1 FROM records WHERE root IS NULL LIMIT 1")
        return [*self._used_roots(), *((NO_ROOT, None) for _ in from_memory)]

    def _proposals(self) -> dict[int, Proposal]:
        """Return the proposal for each source, by its number."""
        if self.format() < 4:
            with explained("read", self._folder):
                found = sampled_proposals(self._database)
        else:
            rows = self._rows("SELECT root, proposal FROM main.proposed_roles")
            found = {root: self._decoded(Proposal.from_json, text) for root, text in rows}
        return {root or NO_ROOT: proposal for root, proposal in found.items()}

    def _roles(self) -> dict[int, dict[str, list[str]]]:
        """Return each source's roles, by its number. In a view, they include hidden columns."""

        def settled() -> dict[int, dict[str, list[str]]]:
            query = "SELECT root, chosen FROM main.catalogue_columns"
            rows = self._rows(query) if self.format() >= 4 else []
            tables = {
                key: self._decoded(ChosenColumns.from_json, text).tables for key, text in rows
            }
            held = self.inverted.field_names
            proposed = {key: only_columns(p.roles, held) for key, p in self._proposals().items()}
            return {
                key: settled_roles(tables.get(key, ()), proposed.get(key, {}))
                for key in tables.keys() | proposed.keys()
            }

        return self.remembered("roles", settled)

    def _columns_of(self, role: str) -> Columns:
        """List the visible columns that have a role, each with the sources in which it has it."""

        def found() -> Columns:
            sources = defaultdict(set)
            for source, roles in self._roles().items():
                shown = list(filter(self.inverted.shows, map(comparable, roles.get(role, ()))))
                # Where no column has the role, one that bears its name is still found by that.
                for name in shown or [role]:
                    sources[name].add(source)
            return tuple((name, frozenset(sources[name])) for name in sorted(sources))

        return self.remembered(("columns", role), found)

    def _decoded(self, from_json: Callable[[str], T], text: str) -> T:
        try:
            return from_json(text)
        except (ValueError, TypeError):
            raise damaged(self._folder, "what it remembers of a catalogue is garbled") from None
