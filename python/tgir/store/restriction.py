"""Restricted views: the one place where closed records and hidden fields are kept from a reader.

Each table that holds anything of a record is shadowed by a temporary SQL view of the same name, so
a query sees only the open part without having to ask for that. The inverted index is narrowed
to the same records and fields.
"""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import xxhash

from tgir.arrays import Ints
from tgir.errors import InputError
from tgir.sources.remote.address import Place
from tgir.store.filters import Condition, Filter, Where, comparable
from tgir.store.inverted import InvertedIndex
from tgir.store.reader import Reader
from tgir.store.roles import only_columns
from tgir.store.rows import LETTERING


@dataclass(frozen=True)
class Restriction:
    """An access rule: which records are open, and which of their fields show.

    A record is open if it has each of the filter's fields, and all their values surely pass.
    """

    where: Filter
    fields: frozenset[str] | None
    """The comparable names of the fields that show, or None if all do."""

    def narrowed(self, where: Where, fields: str | Iterable[str] | None) -> Self:
        """Return the restriction that allows only what both this one and a new rule allow."""
        conditions = Filter.of(where).conditions
        if any(each.asks_for_missing for each in conditions):
            raise InputError(
                "An access rule opens only records that have its fields, so it cannot ask for a "
                "missing value. Give the value that the open records have."
            )
        # A rule on a hidden field would give its values away, so it passes nothing.
        rules = tuple(
            each if self.shows(each.field) else Condition(each.field) for each in conditions
        )
        shown = self.fields
        if fields is not None:
            is_several = isinstance(fields, Iterable) and not isinstance(fields, str)
            names = list(fields) if is_several else [fields]
            if not all(isinstance(name, str) for name in names):
                raise InputError(
                    f"fields is a list of names, such as ['date'], not {fields!r:.80}."
                )
            shown = frozenset(filter(self.shows, map(comparable, names)))
        return type(self)(Filter(self.where.conditions + rules), shown)

    def shows(self, field: str) -> bool:
        """Tell whether a field is visible under this restriction."""
        return self.fields is None or comparable(field) in self.fields

    def narrow(self, whole: InvertedIndex) -> InvertedIndex:
        """Return the inverted index cut down to the open records and the fields that show."""
        return whole.narrowed(whole.wholly_passing(self.where), self.shows)

    def impose(self, database: sqlite3.Connection, narrowed: InvertedIndex) -> None:
        """Shadow a connection's tables with views of their open part, until its transaction ends.

        `narrowed` is what `narrow` gave for the commit that the connection is reading.
        """
        database.create_function("shown", 1, self._shown)
        database.create_function("is_open", 1, narrowed.visible.data.__getitem__)
        views = {
            "records": """SELECT key, id, caption, shown(metadata) AS metadata, root, path, page,
                stamp, fingerprint, width, height, segment, row
                FROM main.records WHERE is_open(key)""",
            "roots": """SELECT * FROM main.roots AS own
                WHERE EXISTS (SELECT 1 FROM temp.records WHERE root = own.key)""",
            "frames": "SELECT * FROM main.frames WHERE is_open(record)",
            "prints": "SELECT * FROM main.prints WHERE is_open(record)",
            "lettering": f"""SELECT * FROM main.lettering
                WHERE {self.shows(LETTERING)} AND is_open(record)""",
            "failures": "SELECT '' AS id, 0 AS root, '' AS reason WHERE false",
            "provenance": "SELECT 0 AS record, '' AS caption_by, '' AS fields_by WHERE false",
            "catalogue_cells": "SELECT 0 AS record, '' AS digests, '' AS disputes WHERE false",
            "catalogue_columns": "SELECT 0 AS root, '' AS chosen WHERE false",
            "proposed_roles": "SELECT 0 AS root, '' AS proposal WHERE false",
            "matched_rows": "SELECT '' AS id_digest, '' AS fit WHERE false",
            "withdrawn": "SELECT '' AS digest WHERE false",
        }
        # An older format already has stand-ins for some tables. They are empty, so they can stay.
        for table, rows in views.items():
            database.execute(f"CREATE TEMP VIEW IF NOT EXISTS {table} AS {rows}")

    def _shown(self, metadata: str) -> str:
        return json.dumps({k: v for k, v in json.loads(metadata).items() if self.shows(k)})


UNRESTRICTED = Restriction(Filter(), None)


class RestrictedReader(Reader):
    """A reader on a connection upon which a `Restriction` has been imposed."""

    def visible_keys(self) -> Ints:
        """Return the sorted keys of the open records."""
        return self.remembered("visible", lambda: self.keys_where(Filter()))

    def version(self) -> str:
        """Return a token that changes with the vectors, and with the set of open records."""
        return xxhash.xxh3_128_hexdigest(super().version().encode() + self.visible_keys().tobytes())

    def listed_roles(self) -> dict[Place | None, dict[str, list[str]]]:
        """Return the roles of only those columns that some open record shows."""
        shown = set(self.inverted.fields)
        return {root: only_columns(own, shown) for root, own in super().listed_roles().items()}

    def naming(self, name: str) -> str:
        """Quote no name, so that a closed record or field gives the same error as a missing one."""
        return "of that name"
