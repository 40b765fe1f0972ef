"""The log of changed records, which lets what is derived from them catch up."""

import json
import sqlite3
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from tgir.store.faults import DATABASE
from tgir.store.rows import Change

_CHANGES = """
    SELECT number, changes.record, CAST(id AS BLOB), CAST(caption AS BLOB), CAST(metadata AS BLOB),
        CAST(fields_by AS BLOB), CAST(lines AS BLOB), CAST(disputes AS BLOB)
    FROM changes LEFT JOIN main.records ON key = changes.record
        LEFT JOIN provenance ON provenance.record = key
        LEFT JOIN lettering ON lettering.record = key
        LEFT JOIN catalogue_cells ON catalogue_cells.record = key
    WHERE number > ? AND number <= ? ORDER BY number LIMIT ?
"""


class ChangeLog:
    """In one transaction. It has each record once, under the number of its latest change."""

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self._folder, self._database = folder, database

    @cached_property
    def commit(self) -> str:
        """The latest one's token. Formats 1 and 2 keep none, so their file's stamp serves."""
        if token := self._value("SELECT token FROM commits ORDER BY number DESC LIMIT 1"):
            return str(token)
        status = (self._folder / DATABASE).stat()
        return f"{status.st_size}:{status.st_mtime_ns}"

    @cached_property
    def last_change(self) -> int:
        """Its number."""
        return int(self._value("SELECT max(number) FROM changes") or 0)

    @property
    def version(self) -> str:
        """Changes whenever a record does."""
        return f"{self.commit}:{self.last_change}"

    def has_had(self, commit: str) -> bool:
        """Whether this database has grown from that commit."""
        query = "SELECT 1 FROM commits WHERE token = ?"
        return commit == self.commit or bool(self._value(query, commit))

    def count_after(self, number: int, most: int = -1) -> int:
        """How many records have changed since."""
        query = "SELECT count(*) FROM (SELECT 1 FROM changes WHERE number > ? LIMIT ?)"
        return int(self._value(query, number, most))

    def changes(self, after: int, until: int, count: int) -> list[Change]:
        """The next ones. Garbled text is passed over: reading its record tells of the damage."""
        return [_change(*row) for row in self._database.execute(_CHANGES, (after, until, count))]

    def _value(self, query: str, *parameters: object) -> Any:
        return (self._database.execute(query, parameters).fetchone() or [None])[0]


def _change(number: int, key: int, name: bytes | None, *texts: bytes | None) -> Change:
    caption, metadata, authors, lines, disputes = texts
    fields = _parsed(metadata)
    return Change(
        number,
        key,
        id=None if name is None else name.decode(errors="replace"),
        caption=(caption or b"").decode(errors="replace"),
        metadata=fields,
        uncatalogued=_parsed(authors),
        lettering=(lines or b"").decode(errors="replace").splitlines(),
        # Damage must not open a record, so garbled disputes count against every field.
        disputes=(_parsed(disputes) or dict.fromkeys(fields)) if disputes else {},
    )


def _parsed(text: bytes | None) -> dict[str, Any]:
    with suppress(ValueError):
        if text and isinstance(found := json.loads(text), dict):
            return found
    return {}
