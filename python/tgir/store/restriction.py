"""Restricted views: the one place where closed records and hidden fields are kept from a reader.

Each table that holds anything of a record is shadowed by a temporary SQL view of the same name, so
a query sees only the open part without having to ask for that.
"""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import xxhash

from tgir.arrays import Ints
from tgir.errors import InputError
from tgir.store.filters import Filter, Where, comparable
from tgir.store.reader import Reader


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
            (name, forms if self.shows(name) else frozenset())
            for name, forms in Filter.of(where).conditions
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

    def impose(self, database: sqlite3.Connection) -> None:
        """On one connection, for as long as it lasts."""
        database.create_function("shown", 1, self._shown)
        is_shown = "true" if self.fields is None else f"name IN ({_listed(self.fields)})"
        views = {
            "records": f"""SELECT key, id, caption, shown(metadata) AS metadata, root, path, page,
                stamp, fingerprint, width, height, segment, row
                FROM main.records WHERE {self._is_open("key")}""",
            "fields": f"""SELECT * FROM main.fields AS own
                WHERE {is_shown} AND {self._is_open("own.record")}""",
            "keywords": f"""SELECT own.rowid AS rowid, keywords, rank, caption
                FROM main.keywords AS own WHERE {self._is_open("own.rowid")}""",
            "roots": """SELECT * FROM main.roots AS own
                WHERE EXISTS (SELECT 1 FROM temp.records WHERE root = own.key)""",
            "failures": "SELECT '' AS id, 0 AS root, '' AS reason WHERE false",
            "provenance": "SELECT 0 AS record, '' AS caption_by, '' AS fields_by WHERE false",
            "withdrawn": "SELECT '' AS digest WHERE false",
        }
        if database.execute("SELECT 1 FROM main.sqlite_master WHERE name = 'frames'").fetchall():
            views["frames"] = (
                f"SELECT * FROM main.frames AS own WHERE {self._is_open('own.record')}"
            )
        for table, rows in views.items():
            database.execute(f"CREATE TEMP VIEW {table} AS {rows}")

    def _is_open(self, key: str) -> str:
        """With no value at all, min() is NULL, which passes nothing."""
        tests = [
            f"""(SELECT min(value IN ({_listed(forms)})) FROM main.fields
            WHERE record = {key} AND name = {_listed([name])})"""
            for name, forms in self.where.conditions
        ]
        return " AND ".join(tests) or "true"

    def _shown(self, metadata: str) -> str:
        return json.dumps({k: v for k, v in json.loads(metadata).items() if self.shows(k)})


UNRESTRICTED = Restriction(Filter(), None)


class RestrictedReader(Reader):
    """It sees what a `Restriction` has been imposed to show."""

    def visible_keys(self) -> Ints:
        query = "SELECT json_group_array(key) FROM records"
        return self.remembered("visible", lambda: self._keys(query))

    def version(self) -> str:
        return xxhash.xxh3_128_hexdigest(super().version().encode() + self.visible_keys().tobytes())

    def count(self) -> int:
        return len(self.visible_keys())

    def naming(self, name: str) -> str:
        return "of that name"


def _listed(texts: Iterable[str]) -> str:
    """As SQL literals, since a view takes no parameters. In hex, no text can be syntax."""
    return ", ".join(f"CAST(x'{text.encode(errors='replace').hex()}' AS TEXT)" for text in texts)
