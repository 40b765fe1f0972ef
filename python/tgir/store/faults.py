"""Disk and database faults, as errors that name the index."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tgir.errors import StoreError, explain


@contextmanager
def explained(action: str, folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise StoreError(
            f"Cannot {action} the index {folder}: {explain(error)}. "
            "Check its permissions and the free space; "
            "if it is damaged, run `tgir verify`, or restore a backup."
        ) from error
