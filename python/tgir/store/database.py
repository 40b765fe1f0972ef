"""Connecting to an index's SQLite database."""

import os
import sqlite3
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

DATABASE = "index.sqlite"
BUSY_SECONDS = 60
MOST_IDLE_CONNECTIONS = 4


def connect(folder: Path, writing: bool = False) -> sqlite3.Connection:
    """Connect to the database of an existing index. Call this inside `faults.explained`."""
    # This mode never creates the file, and falls back to reading if it may not be written.
    uri = f"{(folder / DATABASE).as_uri()}?mode=rw"
    database = sqlite3.connect(
        uri, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=writing, uri=True
    )
    if writing:
        # Compacted files are deleted after a commit, so it must outlive a power cut. The cache is
        # large because readers are locked out from the moment that a transaction outgrows it.
        database.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA synchronous = EXTRA; PRAGMA cache_size = -65536;"
        )
    else:
        database.execute("PRAGMA temp_store = MEMORY")  # A full disk must not stop a search.
    return database


_Idle = deque[tuple[tuple[int, ...], sqlite3.Connection]]


class ReadPool:
    """Idle connections to an index, as opening one takes longer than most of its queries.

    They hold no lock. One is used again only in the process that opened it, and only while the file
    is as it was then, so that a backup that is restored in its place is noticed.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder / DATABASE
        self._idle: _Idle = deque()
        weakref.finalize(self, _close_all, self._idle)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield a read transaction. Any temporary table or view that it makes ends with it."""
        file = self._file.stat()
        stamp = os.getpid(), file.st_dev, file.st_ino, file.st_size, file.st_ctime_ns
        database = self._take(stamp) or connect(self._folder)
        with ExitStack() as unless_kept:
            unless_kept.callback(database.close)
            database.execute("BEGIN")
            yield database
            database.rollback()
            if len(self._idle) < MOST_IDLE_CONNECTIONS:
                unless_kept.pop_all()
                self._idle.append((stamp, database))

    def _take(self, stamp: tuple[int, ...]) -> sqlite3.Connection | None:
        with suppress(IndexError):
            while (latest := self._idle.pop())[0] != stamp:
                latest[1].close()
            return latest[1]
        return None


def _close_all(idle: _Idle) -> None:
    while idle:
        idle.pop()[1].close()
