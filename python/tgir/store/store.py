"""The index folder: creating and opening it, and access for readers and the one writer."""

import sqlite3
import threading
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from tgir.errors import StoreError
from tgir.store.derived import Derived
from tgir.store.faults import explained
from tgir.store.reader import Reader
from tgir.store.segments import sync_folder
from tgir.store.tier_files import TierFiles
from tgir.store.writer import Writer

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"tgir")
DATABASE = "index.sqlite"
DRAFT = "index.draft"
LOCK = "writer.lock"
BUSY_SECONDS = 60


class Store:
    """Holds no connection between calls, so any thread, or a forked child, may use it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.derived = Derived(self.folder / "derived")
        self.tier_files = TierFiles(self.folder / "derived" / "tiers")
        self._writer_turn = threading.RLock()

    @classmethod
    def create(cls, folder: Path, recipe: str, lessons: bytes | None = None) -> Self:
        store = cls(folder)
        with explained("create", folder):
            store._require_vacant()
            store.folder.mkdir(parents=True, exist_ok=True)
            with store._write_lock():
                store._require_vacant()
                (store.folder / DRAFT).write_bytes(b"")
                with closing(sqlite3.connect(store.folder / DRAFT)) as database:
                    _initialise(database, recipe, lessons)
                (store.folder / DRAFT).rename(store.folder / DATABASE)
                sync_folder(store.folder)
        return store

    @classmethod
    def open(cls, folder: Path) -> Self:
        store = cls(folder)
        if not cls.exists(folder):
            raise StoreError(f"There is no index at {folder}. Build one with `tgir index`.")
        with explained("open", folder), store._connect() as database:
            (application,) = database.execute("PRAGMA application_id").fetchone()
            (version,) = database.execute("PRAGMA user_version").fetchone()
        if application != APPLICATION_ID:
            raise StoreError(
                f"{folder} is damaged, or no tgir index. Restore it or check the path."
            )
        if version != FORMAT_VERSION:
            raise StoreError(
                f"{folder} has index format {version}, and this tgir reads format "
                f"{FORMAT_VERSION}. Upgrade tgir."
            )
        return store

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / DATABASE).is_file()

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        """One consistent view. Keep it short: commits wait for it."""
        with explained("read", self.folder), self._connect() as database:
            database.execute("BEGIN")
            yield Reader(self.folder, database)

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """The only writer. Threads that share this store queue; any other is refused."""
        with self._writer_turn, ExitStack() as held:
            with explained("write to", self.folder):
                held.enter_context(self._write_lock())
                database = held.enter_context(self._connect())
                database.execute("PRAGMA foreign_keys = ON")
                # Compacted files are deleted after a commit, so it must outlive a power cut.
                database.execute("PRAGMA synchronous = EXTRA")
                writer = Writer(self.folder, database)
                writer.sweep()
                self.derived.sweep()
            yield writer

    def size_on_disk(self) -> int:
        return sum(path.stat().st_size for path in self.folder.rglob("*") if path.is_file())

    def _require_vacant(self) -> None:
        leftovers = (LOCK, DRAFT, f"{DRAFT}-journal")  # of a creation that was killed
        if self.folder.exists() and (
            not self.folder.is_dir() or any(p.name not in leftovers for p in self.folder.iterdir())
        ):
            raise StoreError(
                f"{self.folder} already exists, and a new index never overwrites. "
                "Open it if it is an index, or choose another path."
            )

    def _write_lock(self) -> AbstractContextManager[object]:
        try:
            return FileLock(self.folder / LOCK).acquire(blocking=False)
        except Timeout:
            raise StoreError(
                f"Another writer is changing {self.folder}. Try again when it has finished."
            ) from None

    def _connect(self) -> closing[sqlite3.Connection]:
        uri = f"{(self.folder / DATABASE).as_uri()}?mode=rw"  # read-only where it has to be
        return closing(sqlite3.connect(uri, timeout=BUSY_SECONDS, isolation_level=None, uri=True))


def _initialise(database: sqlite3.Connection, recipe: str, lessons: bytes | None) -> None:
    schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
    database.executescript(
        f"BEGIN; {schema} PRAGMA application_id = {APPLICATION_ID};"
        f"PRAGMA user_version = {FORMAT_VERSION};"
    )
    settings = {"recipe": recipe, "vectors_version": uuid.uuid4().hex, "lessons": lessons}
    rows = [row for row in settings.items() if row[1] is not None]
    database.executemany("INSERT INTO settings VALUES (?, ?)", rows)
    database.commit()
