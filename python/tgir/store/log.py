"""The log of changed records, which lets what is derived from them catch up."""

import json
import sqlite3
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from tgir.catalogue.choices import Disputes
from tgir.store.database import DATABASE
from tgir.store.faults import damaged

NO_ROOT = 0
"""The number of the source of all pictures that were added from memory."""

_CHANGES = """
    SELECT number, changes.record, CAST(id AS BLOB), CAST(caption AS BLOB), CAST(metadata AS BLOB),
        CAST(fields_by AS BLOB), CAST(lines AS BLOB), CAST(disputes AS BLOB),
        CAST(root AS INTEGER)
    FROM changes LEFT JOIN main.records ON key = changes.record
        LEFT JOIN provenance ON provenance.record = key
        LEFT JOIN lettering ON lettering.record = key
        LEFT JOIN catalogue_cells ON catalogue_cells.record = key
    WHERE number > ? AND number <= ? ORDER BY number LIMIT ?
"""


class LogEntry(NamedTuple):
    """A record's latest change, with the text that the record has now."""

    number: int
    key: int
    id: str | None
    """The record's id, or None if it has been removed."""
    caption: str
    metadata: Mapping[str, Any]
    uncatalogued: Container[str]
    """The fields that a program or the picture's file gave, rather than a catalogue."""
    lettering: Sequence[str]
    disputes: Disputes
    source: int
    """The key of the record's root, or `NO_ROOT`."""


class ChangeLog:
    """The log as one transaction sees it. It has each record once, under its latest change."""

    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self._folder, self._database = folder, database

    @cached_property
    def commit(self) -> str:
        """The latest commit's token. Formats 1 and 2 keep none, so the file's stamp serves."""
        if token := self._value("SELECT token FROM commits ORDER BY number DESC LIMIT 1"):
            return str(token)
        status = (self._folder / DATABASE).stat()
        return f"{status.st_size}:{status.st_mtime_ns}"

    @cached_property
    def last_change(self) -> int:
        """The number of the latest change, or 0 if there is none."""
        return int(self._value("SELECT max(number) FROM changes") or 0)

    @property
    def version(self) -> str:
        """A token that changes whenever a record does."""
        return f"{self.commit}:{self.last_change}"

    def has_had(self, commit: str) -> bool:
        """Tell whether the commit with this token is in the database's history."""
        query = "SELECT 1 FROM commits WHERE token = ?"
        return commit == self.commit or bool(self._value(query, commit))

    def count_after(self, number: int, most: int = -1) -> int:
        """Count the records whose latest change follows this `number`, up to `most` if given."""
        query = "SELECT count(*) FROM (SELECT 1 FROM changes WHERE number > ? LIMIT ?)"
        return int(self._value(query, number, most))

    def changes(self, after: int, until: int, count: int) -> list[LogEntry]:
        """Return the first `count` entries that are numbered above `after` and up to `until`.

        Garbled text is passed over here, since reading its record will report the damage.
        """
        entries = [_entry(*row) for row in self._database.execute(_CHANGES, (after, until, count))]
        # A change that cannot be placed may have closed a record, so it is not passed over.
        if not all(isinstance(entry.key, int) and entry.key >= 0 for entry in entries):
            raise damaged(self._folder, "its log of changes is garbled")
        return entries

    def _value(self, query: str, *parameters: object) -> Any:
        return (self._database.execute(query, parameters).fetchone() or [None])[0]


def _entry(
    number: int,
    key: int,
    name: bytes | None,
    caption: bytes | None,
    metadata: bytes | None,
    authors: bytes | None,
    lines: bytes | None,
    disputes: bytes | None,
    root: int | None,
) -> LogEntry:
    fields = parsed_object(metadata)
    return LogEntry(
        number,
        key,
        id=None if name is None else name.decode(errors="replace"),
        caption=(caption or b"").decode(errors="replace"),
        metadata=fields,
        uncatalogued=parsed_object(authors),
        lettering=(lines or b"").decode(errors="replace").splitlines(),
        # Damage must not open a record, so garbled disputes count against every field.
        disputes=(parsed_object(disputes) or dict.fromkeys(fields)) if disputes else {},
        source=root or NO_ROOT,
    )


def parsed_object(text: bytes | None) -> dict[str, Any]:
    """Return a stored JSON object, or an empty one if it is missing or garbled."""
    with suppress(ValueError):
        if text and isinstance(found := json.loads(text), dict):
            return found
    return {}
