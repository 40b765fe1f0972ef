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
from tgir.store.filters import Condition, Filter, Where, comparable
from tgir.store.inverted import InvertedIndex
from tgir.store.reader import Reader
from tgir.store.rows import LETTERING


@dataclass(frozen=True)
class Restriction:
    """A record is open if it has each of the filter's fields, and all their values pass."""

    where: Filter
    fields: frozenset[str] | None
    """Those that show. None is all."""

    def narrowed(self, where: Where, fields: str | Iterable[str] | None) -> Self:
        """What both this and the new rule allow."""
        # A rule on a hidden field would give its values away, so it passes nothing.
        rules = tuple(
            each if self.shows(each.field) else Condition(each.field)
            for each in Filter.of(where).conditions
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
        """Whether the field is not hidden."""
        return self.fields is None or comparable(field) in self.fields

    def narrow(self, whole: InvertedIndex) -> InvertedIndex:
        """To the open records and the fields that show."""
        return whole.narrowed(whole.wholly_passing(self.where), self.shows)

    def impose(self, database: sqlite3.Connection, narrowed: InvertedIndex) -> None:
        """On one connection, for as long as it lasts. `narrowed` is of its commit."""
        database.create_function("shown", 1, self._shown)
        database.create_function("is_open", 1, narrowed.visible.data.__getitem__)
        views = {
            "records": """SELECT key, id, caption, shown(metadata) AS metadata, root, path, page,
                stamp, fingerprint, width, height, segment, row
                FROM main.records WHERE is_open(key)""",
            "roots": """SELECT * FROM main.roots AS own
                WHERE EXISTS (SELECT 1 FROM temp.records WHERE root = own.key)""",
            "frames": "SELECT * FROM main.frames WHERE is_open(record)",
            "lettering": f"""SELECT * FROM main.lettering
                WHERE {self.shows(LETTERING)} AND is_open(record)""",
            "failures": "SELECT '' AS id, 0 AS root, '' AS reason WHERE false",
            "provenance": "SELECT 0 AS record, '' AS caption_by, '' AS fields_by WHERE false",
            "catalogue_cells": "SELECT 0 AS record, '' AS digests, '' AS disputes WHERE false",
            "catalogue_columns": "SELECT 0 AS root, '' AS chosen WHERE false",
            "matched_rows": "SELECT '' AS id_digest, '' AS fit WHERE false",
            "withdrawn": "SELECT '' AS digest WHERE false",
        }
        for table, rows in views.items():  # an older format has been lent some, which are empty
            database.execute(f"CREATE TEMP VIEW IF NOT EXISTS {table} AS {rows}")

    def _shown(self, metadata: str) -> str:
        return json.dumps({k: v for k, v in json.loads(metadata).items() if self.shows(k)})


UNRESTRICTED = Restriction(Filter(), None)


class RestrictedReader(Reader):
    """It sees what a `Restriction` has been imposed to show."""

    def visible_keys(self) -> Ints:
        return self.remembered("visible", lambda: self.keys_where(Filter()))

    def version(self) -> str:
        return xxhash.xxh3_128_hexdigest(super().version().encode() + self.visible_keys().tobytes())

    def naming(self, name: str) -> str:
        return "of that name"
