"""Keeps the reading threads of one process from starving a writer in another.

A writer that is ready to commit takes SQLite's pending lock, which bars new readers until the
present ones have finished. But POSIX locks belong to a whole process. While any one thread is
reading, SQLite lets the process's other threads share its lock without looking for a pending
writer, so busy threads that overlap can hold the database for ever.

A write transaction always has a journal file. While there is one, the gate admits a reader only
when no other thread is reading, so that each reader asks for the lock afresh and meets the writer.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

from tgir.store.database import BUSY_SECONDS


class ReadGate:
    """The threads of this process that are reading one database. Get it from `of`."""

    def __init__(self, database: Path) -> None:
        self._journal = _journal_of(database)
        self._readers: list[int] = []
        self._has_changed = threading.Condition()

    @classmethod
    def of(cls, database: Path) -> "ReadGate":
        """Return the gate that all users of this database file in this process share."""
        database = database.resolve()
        with _registering:
            return _gates.setdefault(database, cls(database))

    @contextmanager
    def admitted(self) -> Iterator[None]:
        """Wait until this thread may read. The read's transaction must end inside the block."""
        thread = threading.get_ident()

        def may_enter() -> bool:
            # A thread that is already reading would otherwise wait for itself.
            return not self._readers or thread in self._readers or not self._journal.exists()

        with self._has_changed:
            self._has_changed.wait_for(may_enter, BUSY_SECONDS)
            self._readers.append(thread)
        try:
            yield
        finally:
            with self._has_changed:
                self._readers.remove(thread)
                self._has_changed.notify_all()


_gates: WeakValueDictionary[Path, ReadGate] = WeakValueDictionary()
_registering = threading.Lock()


@contextmanager
def announced_to_readers(database: Path) -> Iterator[None]:
    """Close the readers' gates for VACUUM, which waits for its lock before it makes a journal.

    SQLite itself takes an empty journal for none.
    """
    (journal := _journal_of(database)).touch()
    try:
        yield
    finally:
        with suppress(FileNotFoundError):
            if not journal.stat().st_size:
                journal.unlink()


def _journal_of(database: Path) -> Path:
    return database.with_name(f"{database.name}-journal")
