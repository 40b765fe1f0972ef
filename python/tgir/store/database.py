"""Connecting to an index's SQLite database."""

import sqlite3
from pathlib import Path

DATABASE = "index.sqlite"
BUSY_SECONDS = 60


def connect(folder: Path, writing: bool = False) -> sqlite3.Connection:
    """Connect to the database of an existing index. Call this inside `faults.explained`."""
    # This mode never creates the file, and falls back to reading if it may not be written.
    uri = f"{(folder / DATABASE).as_uri()}?mode=rw"
    database = sqlite3.connect(uri, timeout=BUSY_SECONDS, isolation_level=None, uri=True)
    if writing:
        # Compacted files are deleted after a commit, so it must outlive a power cut. The cache is
        # large because readers are locked out from the moment that a transaction outgrows it.
        database.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA synchronous = EXTRA; PRAGMA cache_size = -65536;"
        )
    return database
