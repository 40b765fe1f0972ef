"""Disk and database faults, as errors that name the index and the remedy."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tgir.errors import StoreError, explain
from tgir.store.database import DATABASE

_MEND = "Run `tgir verify`, or restore a backup"
_ALLOW = "Check its permissions"
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another process has held it for too long. Try again",
    sqlite3.SQLITE_CANTOPEN: _ALLOW,
    sqlite3.SQLITE_FULL: "Free some space",
    sqlite3.SQLITE_IOERR: "Check the disk, and its free space",
    sqlite3.SQLITE_PERM: _ALLOW,
    sqlite3.SQLITE_READONLY: _ALLOW,
}


def damaged(folder: Path, what: str) -> StoreError:
    """Return the error for a database that says something impossible."""
    return StoreError(f"The index {folder} is damaged: {what}. {_MEND}.")


@contextmanager
def explained(action: str, folder: Path) -> Iterator[None]:
    """Turn any fault of the disk or of SQLite into a StoreError that says which `action` failed."""
    try:
        yield
    except (OSError, sqlite3.Error, UnicodeDecodeError) as error:  # SQLite may quote garbled text
        cause, code = explain(error), getattr(error, "sqlite_errorcode", 0)
        remedy = _REMEDIES.get(code & 0xFF, _MEND)
        if isinstance(error, OSError):
            remedy = "Check its permissions and the free space"
        elif _cannot_roll_back(code) and (folder / f"{DATABASE}-journal").exists():
            cause = "a writer was stopped in mid-commit, and this account may not undo its work"
            remedy = (
                "Run `tgir info` on it once from an account that can write to it. Do not delete "
                f"{DATABASE}-journal"
            )
        raise StoreError(f"Cannot {action} the index {folder}: {cause}. {remedy}.") from error


def _cannot_roll_back(code: int) -> bool:
    """Tell whether an error code means that the database, its journal or folder is read-only."""
    return code in (
        sqlite3.SQLITE_READONLY_ROLLBACK,
        sqlite3.SQLITE_CANTOPEN,
        sqlite3.SQLITE_IOERR_DELETE,
    )
