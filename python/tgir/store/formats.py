"""The database's versions, and the way from each to the next."""

import sqlite3
import uuid
import zlib
from pathlib import Path

from tgir.errors import StoreError

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"tgir")

# SQLite checks its own structure, but not what a row says.
RECORD_CHECKSUM = """crc32(CAST(id || '|' || caption || '|' || metadata || '|' || hex(path) || '|'
    || page || '|' || fingerprint || '|' || width || '|' || height AS BLOB))"""
SOUND_METADATA = f"""SELECT key, metadata FROM records JOIN marks ON record = key
    WHERE checksum = {RECORD_CHECKSUM}"""
SETTINGS_CHECKSUM = """crc32(CAST((SELECT value FROM settings WHERE name = 'recipe')
    || hex((SELECT value FROM settings WHERE name = 'lessons')) AS BLOB))"""


def with_checksums(database: sqlite3.Connection) -> None:
    database.create_function("crc32", 1, lambda content: zlib.crc32(content or b""))


def initialise(database: sqlite3.Connection, recipe: str, lessons: bytes | None) -> None:
    database.executescript(
        f"""BEGIN; {_script("schema.sql")}
        PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 1;"""
    )
    settings = {"recipe": recipe, "vectors_version": uuid.uuid4().hex, "lessons": lessons}
    rows = [row for row in settings.items() if row[1] is not None]
    database.executemany("INSERT INTO settings VALUES (?, ?)", rows)
    database.commit()
    migrate(database)


def version_of(database: sqlite3.Connection, folder: Path) -> int:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,) or version < 1:
        raise StoreError(f"{folder} is damaged, or no tgir index. Restore it or check the path.")
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{folder} has index format {version}, and this tgir reads up to format "
            f"{FORMAT_VERSION}. Upgrade tgir."
        )
    return int(version)


def migrate(database: sqlite3.Connection) -> None:
    """From format 1, in one commit."""
    with_checksums(database)
    with database:
        database.executescript(
            f"""BEGIN IMMEDIATE; {_script("format_2.sql")}
            INSERT INTO marks SELECT key, {RECORD_CHECKSUM}, false, false FROM records;
            INSERT INTO settings VALUES ('checksum', {SETTINGS_CHECKSUM});
            PRAGMA user_version = 2;"""
        )


def read_as_current(database: sqlite3.Connection) -> None:
    """Lends one connection the tables that format 1 lacks, as the index may be read-only."""
    for statement in _script("format_2.sql").split(";"):
        database.execute(statement.replace("CREATE TABLE", "CREATE TEMP TABLE"))


def _script(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
