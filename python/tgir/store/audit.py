"""Looking for damage in one commit's database and segments."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tgir.errors import StoreError
from tgir.progress import Progress, ProgressCallback
from tgir.store.formats import (
    HAS_SOUND_RECIPE,
    RECORD_CHECKSUM,
    VECTORS_VERSION,
    with_checksums,
)
from tgir.store.segments import Segment, SegmentEntry
from tgir.text.spelling import counted

OpenSegments = Sequence[tuple[SegmentEntry, Segment | StoreError]]
"""Each listed segment, with its open file or the error that opening it gave."""


@dataclass
class Audit:
    """The damage that a check of one commit found.

    Attributes:
        records: How many records were checked.
        faults: A message for each fault, with its remedy.
        without_vectors: The ids of the records whose segment is damaged.
        garbled: The ids of the records whose text fails its checksum.
        has_bad_lookups: Whether SQLite's indexes, the log or the version tokens are damaged.
            `Writer.rebuild_lookups` mends those.
    """

    records: int = 0
    faults: list[str] = field(default_factory=list)
    without_vectors: list[str] = field(default_factory=list)
    garbled: list[str] = field(default_factory=list)
    has_bad_lookups: bool = False


def audit(copy: sqlite3.Connection, segments: OpenSegments, progress: ProgressCallback) -> Audit:
    """Check a scratch copy of the database, in the current format, and the segments it lists."""
    with_checksums(copy)
    copy.text_factory = lambda text: text.decode(errors="replace")
    found = Audit(copy.execute("SELECT count(*) FROM records").fetchone()[0])
    found.garbled = _values(
        copy,
        f"""SELECT id FROM records LEFT JOIN marks ON record = key
        WHERE checksum IS NOT {RECORD_CHECKSUM}""",
    )
    if found.garbled:
        found.faults.append(
            f"The text of {counted(len(found.garbled), 'record')} fails its checksum. Restore a "
            "backup, or remove each damaged record and index it again with --restore."
        )
    if _values(copy, HAS_SOUND_RECIPE) != [True]:
        found.faults.append("The recipe fails its checksum. Restore a backup.")
    found.has_bad_lookups = not _has_sound_lookups(copy)

    for done, (entry, segment) in enumerate(segments, 1):
        try:
            _check_segment(copy, entry, segment)
        except StoreError as error:
            found.faults.append(str(error))
            query = "SELECT id FROM records WHERE segment = ? ORDER BY key"
            found.without_vectors += _values(copy, query, entry.key)
        progress(Progress("Checking", done, len(segments), "segments"))
    if copy.execute("PRAGMA foreign_key_check").fetchone():
        found.faults.append("The database refers to rows that it has lost. Restore a backup.")
    return found


def _check_segment(
    database: sqlite3.Connection, entry: SegmentEntry, segment: Segment | StoreError
) -> None:
    """Raise StoreError unless a segment is sound, and holds the rows that the database says."""
    if isinstance(segment, StoreError):
        raise segment
    segment.verify()
    dead = _values(database, "SELECT row FROM tombstones WHERE segment = ?", entry.key)
    live = segment.live_rows(dead)
    query = """SELECT row, key, ifnull(rows, 0) FROM records LEFT JOIN prints ON record = key
        WHERE segment = ? AND typeof(row + ifnull(rows, 0)) = 'integer' ORDER BY row"""
    listed = [
        (row + number, key)
        for row, key, prints in database.execute(query, (entry.key,))
        for number in range(1 + min(prints, entry.rows))
    ]
    held = zip(live.tolist(), segment.keys[live].tolist(), strict=True)
    if listed != list(held):
        raise segment.damaged("its rows are not those that the database lists")


def _has_sound_lookups(database: sqlite3.Connection) -> bool:
    try:
        if _values(database, "PRAGMA integrity_check(1)") != ["ok"]:
            return False
        tokens = _values(database, "SELECT value FROM settings WHERE name = ?", VECTORS_VERSION)
        tokens += _values(database, "SELECT token FROM commits ORDER BY number DESC LIMIT 1")
        unlogged = "SELECT key FROM records WHERE key NOT IN (SELECT record FROM changes) LIMIT 1"
        are_sound = [isinstance(token, str) and token.isascii() for token in tokens]
        garbled = "SELECT 1 FROM changes WHERE typeof(record) != 'integer' OR record < 0 LIMIT 1"
        faults = _values(database, unlogged) + _values(database, garbled)
        return are_sound == [True, True] and not faults
    except sqlite3.DatabaseError:
        return False


def _values(database: sqlite3.Connection, query: str, *parameters: object) -> list[Any]:
    return [value for (value,) in database.execute(query, parameters)]
