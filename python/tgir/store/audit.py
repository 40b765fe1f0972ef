"""Looking for damage in one commit's database and segments."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tgir.errors import StoreError
from tgir.progress import Progress, ProgressCallback
from tgir.store.filters import filter_fields
from tgir.store.formats import (
    HAS_SOUND_RECIPE,
    RECORD_CHECKSUM,
    RECORDS_VERSION,
    SOUND_METADATA,
    VECTORS_VERSION,
    with_checksums,
)
from tgir.store.segments import Segment, SegmentEntry

Mapped = Sequence[tuple[SegmentEntry, Segment | StoreError]]


@dataclass
class Audit:
    """The damage that a check of one commit found."""

    records: int = 0
    faults: list[str] = field(default_factory=list)
    without_vectors: list[str] = field(default_factory=list)
    garbled: list[str] = field(default_factory=list)
    has_bad_lookups: bool = False
    """SQLite's indexes, the keywords, fields or versions. `Writer.rebuild_lookups` mends those."""


def audit(copy: sqlite3.Connection, segments: Mapped, progress: ProgressCallback) -> Audit:
    """`copy` is a scratch copy of the database, in the current format."""
    with_checksums(copy)
    copy.text_factory = lambda text: text.decode(errors="replace")
    found = Audit(copy.execute("SELECT count(*) FROM records").fetchone()[0])
    found.garbled = _column(
        copy,
        f"""SELECT id FROM records LEFT JOIN marks ON record = key
        WHERE checksum IS NOT {RECORD_CHECKSUM}""",
    )
    if found.garbled:
        found.faults.append(
            f"The text of {len(found.garbled):,} records fails its checksum. Restore a backup, "
            "or remove them and index them again with --restore."
        )
    if _column(copy, HAS_SOUND_RECIPE) != [True]:
        found.faults.append("The recipe fails its checksum. Restore a backup.")
    found.has_bad_lookups = not _has_sound_lookups(copy)

    for done, (entry, segment) in enumerate(segments, 1):
        try:
            _check_segment(copy, entry, segment)
        except StoreError as error:
            found.faults.append(str(error))
            query = "SELECT id FROM records WHERE segment = ? ORDER BY key"
            found.without_vectors += _column(copy, query, entry.key)
        progress(Progress("Checking", done, len(segments), "segments"))
    if copy.execute("PRAGMA foreign_key_check").fetchone():
        found.faults.append("The database refers to rows that it has lost. Restore a backup.")
    return found


def _check_segment(
    database: sqlite3.Connection, entry: SegmentEntry, segment: Segment | StoreError
) -> None:
    if isinstance(segment, StoreError):
        raise segment
    segment.verify()
    dead = _column(database, "SELECT row FROM tombstones WHERE segment = ?", entry.key)
    live = segment.live_rows(dead)
    query = "SELECT row, key FROM records WHERE segment = ? ORDER BY row"
    held = zip(live.tolist(), segment.keys[live].tolist(), strict=True)
    if database.execute(query, (entry.key,)).fetchall() != list(held):
        raise segment.damaged("its rows are not those that the database lists")


def _has_sound_lookups(database: sqlite3.Connection) -> bool:
    try:
        database.execute("INSERT INTO keywords (keywords, rank) VALUES ('integrity-check', 1)")
        if _column(database, "PRAGMA integrity_check(1)") != ["ok"]:
            return False
        query = "SELECT value FROM settings WHERE name IN (?, ?)"
        versions = _column(database, query, VECTORS_VERSION, RECORDS_VERSION)
        if [isinstance(token, str) and token.isascii() for token in versions] != [True, True]:
            return False
    except sqlite3.DatabaseError:
        return False
    return all(
        set(database.execute("SELECT name, value FROM fields WHERE record = ?", (key,)))
        == set(filter_fields(json.loads(metadata)))
        for key, metadata in database.execute(SOUND_METADATA)
    )


def _column(database: sqlite3.Connection, query: str, *parameters: object) -> list[Any]:
    return [value for (value,) in database.execute(query, parameters)]
