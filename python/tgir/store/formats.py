"""The database's versions, and the way from each to the next."""

import re
import sqlite3
import uuid
import zlib
from functools import cache
from pathlib import Path

from tgir.errors import StoreError
from tgir.store.roles import sampled_proposals, store_proposal

FORMAT_VERSION = 4
APPLICATION_ID = int.from_bytes(b"tgir")

OLDEST_SQLITE = (3, 26, 0)
"""The oldest version of SQLite that tgir is tested on, which is that of RHEL 8."""
# Formats 1 and 2 have a full-text table whose tokenizer came with this version.
_OLDEST_SQLITE_FOR_KEYWORDS = (3, 27, 0)

# SQLite checks its own structure, but not what a row says.
RECORD_CHECKSUM = """crc32(CAST(id || '|' || caption || '|' || metadata || '|' || hex(path) || '|'
    || page || '|' || fingerprint || '|' || width || '|' || height AS BLOB))"""
SETTINGS_CHECKSUM = """crc32(CAST((SELECT value FROM settings WHERE name = 'recipe')
    || hex((SELECT value FROM settings WHERE name = 'lessons')) AS BLOB))"""
HAS_SOUND_RECIPE = f"""SELECT {SETTINGS_CHECKSUM}
    IS (SELECT CAST(value AS INTEGER) FROM settings WHERE name = 'checksum')"""

# This setting says only whether something has changed, so any new value mends it.
VECTORS_VERSION = "vectors_version"
NEW_COMMIT = "INSERT INTO commits (token) VALUES (hex(randomblob(16)))"
UPGRADE_OF = "upgrade_of"
UPGRADED_ERASURE = "upgraded_erasure"

_FILLING = {
    2: f"""INSERT INTO marks SELECT key, {RECORD_CHECKSUM}, false, false FROM records;
        INSERT INTO settings VALUES ('checksum', {SETTINGS_CHECKSUM});""",
    3: f"{NEW_COMMIT};",
}


def with_checksums(database: sqlite3.Connection) -> None:
    """Define the SQL function crc32 on a connection, as the checksums need."""
    database.create_function("crc32", 1, lambda content: zlib.crc32(content or b""))


def initialise(database: sqlite3.Connection, recipe: str, fitted: bytes | None) -> None:
    """Make an empty database into an index of the current format.

    `recipe` is JSON, and `fitted` is any packed parameters that were fitted on another index.
    """
    require_sqlite()
    database.executescript(
        f"""BEGIN; {_script("schema.sql")}
        PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 1;"""
    )
    settings = {"recipe": recipe, VECTORS_VERSION: uuid.uuid4().hex, "lessons": fitted}
    rows = [row for row in settings.items() if row[1] is not None]
    database.executemany("INSERT INTO settings VALUES (?, ?)", rows)
    database.commit()
    migrate(database)


def version_of(database: sqlite3.Connection, folder: Path) -> int:
    """Return the database's format, or raise StoreError if this tgir cannot read it."""
    require_sqlite()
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
    """Bring a database of any earlier format up to the current one, in one commit."""
    with_checksums(database)
    has_keywords(database)  # This raises if SQLite is too old to drop that table.
    (version,) = database.execute("PRAGMA user_version").fetchone()
    steps = "".join(_script(f"format_{n}.sql") + _FILLING.get(n, "") for n in _later_than(version))
    with database:
        database.executescript(f"BEGIN IMMEDIATE; {steps} PRAGMA user_version = {FORMAT_VERSION};")
        if version < 4:
            for root, proposal in sampled_proposals(database).items():
                store_proposal(database, root, proposal)


def read_as_current(database: sqlite3.Connection, version: int) -> None:
    """Give a connection temporary stand-ins for the tables that its older format lacks.

    A reader cannot migrate instead, as the index may be read-only.
    """
    if version < 3:
        database.execute(
            "CREATE TEMP VIEW changes (number, record) AS SELECT key, key FROM main.records"
        )
    for number in _later_than(version):
        for table in re.findall(r"CREATE TABLE ([^;]+)", _script(f"format_{number}.sql")):
            database.execute(f"CREATE TEMP TABLE IF NOT EXISTS {table}")


def has_keywords(database: sqlite3.Connection) -> bool:
    """Tell whether the database has the full-text table of formats 1 and 2.

    Raises:
        StoreError: It has, and this SQLite is too old to change or drop that table.
    """
    if found := database.execute("SELECT 1 FROM sqlite_master WHERE name = 'keywords'").fetchone():
        require_sqlite(_OLDEST_SQLITE_FOR_KEYWORDS, "Changing an index of format 1 or 2")
    return bool(found)


def require_sqlite(oldest: tuple[int, int, int] = OLDEST_SQLITE, subject: str = "tgir") -> None:
    """Raise StoreError if SQLite is older than the version that `subject` needs."""
    if sqlite3.sqlite_version_info < oldest:
        raise StoreError(
            f"{subject} needs SQLite {oldest[0]}.{oldest[1]} or later, and this Python has "
            f"{sqlite3.sqlite_version}. Use a Python with a newer one, such as conda-forge's."
        )


def _later_than(version: int) -> range:
    return range(version + 1, FORMAT_VERSION + 1)


@cache
def _script(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
