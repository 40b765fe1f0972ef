"""The index folder: creating and opening it, and access for readers and the one writer."""

import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from copy import copy as shallow_copy
from functools import partial
from pathlib import Path
from typing import Self

from filelock import BaseFileLock, FileLock, Timeout

from tgir.errors import StoreError
from tgir.forks import guarded
from tgir.progress import Progress, ProgressCallback
from tgir.store import formats
from tgir.store.audit import Audit, OpenSegments, audit
from tgir.store.database import BUSY_SECONDS, DATABASE, ReadPool, connect
from tgir.store.derived import Derived
from tgir.store.faults import explained
from tgir.store.inverted import BlockSet
from tgir.store.log import ChangeLog
from tgir.store.memo import Memo
from tgir.store.read_gate import ReadGate
from tgir.store.reader import Reader
from tgir.store.restriction import RestrictedReader, Restriction
from tgir.store.segments import SEGMENTS, Segment, SegmentEntry, sync_folder
from tgir.store.writer import LOCK, Writer

DRAFT = "index.draft"
RUN_LOCK = "run.lock"
# This outlasts another writer's single commit, but does not hide that a long run is under way.
WRITER_PATIENCE_SECONDS = 5


class Store:
    """An index on disk. Any thread or forked child may use it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._memo = folder.absolute(), Memo()
        self.restriction: Restriction | None = None
        self.derived = Derived(self.folder / "derived")
        self._blocks = BlockSet(self.derived)
        self._run_turn, self._edit_turn = threading.RLock(), threading.RLock()
        self._gate, self._pool = ReadGate.of(self.folder / DATABASE), ReadPool(self.folder)

    @classmethod
    def create(cls, folder: Path, recipe: str, fitted: bytes | None = None) -> Self:
        """Create an empty index, with a recipe as JSON and any parameters `fitted` elsewhere.

        Raises:
            StoreError: The folder is not empty, or cannot be written.
        """
        with (store := cls(folder))._drafting() as database:
            formats.initialise(database, recipe, fitted)
        return store

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Open an existing index, or raise StoreError if there is none that this tgir can read."""
        if not cls.exists(folder):
            raise StoreError(f"There is no index at {folder}. Build one with `tgir index`.")
        with (store := cls(folder)).reading():
            return store

    @staticmethod
    def exists(folder: Path) -> bool:
        """Tell whether a folder holds an index."""
        return (folder / DATABASE).is_file()

    def restricted(self, restriction: Restriction) -> Self:
        """Return a read-only view of this index that shows only what the restriction allows."""
        view = shallow_copy(self)
        view.restriction, view._memo, view._pool = restriction, Memo(), ReadPool(self.folder)
        return view

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        """Yield a reader of one consistent view. Keep it short, since commits wait for it."""
        if self.restriction:
            with self.searching() as reader:
                yield reader
        else:
            with self._as_current() as database:
                yield Reader(self.folder, database, self._memo)

    @contextmanager
    def searching(self) -> Iterator[Reader]:
        """Yield a reader that has the inverted index too. Keep it short, as commits wait for it.

        If the inverted index is far behind, it catches up first, outside the transaction.
        """
        for has_caught_up in (False, True):
            with self._as_current() as database:
                log = ChangeLog(self.folder, database)
                if inverted := self._blocks.at(log, patiently=has_caught_up):
                    if rule := self.restriction:
                        inverted = self._memo.get(log.version, rule, partial(rule.narrow, inverted))
                        rule.impose(database, inverted)
                    kind = RestrictedReader if rule else Reader
                    yield kind(self.folder, database, self._memo, inverted)
                    return
            with guarded():
                self._blocks.catch_up(self._log)

    def tidy_inverted_index(self) -> None:
        """Save the latest changes in the inverted index, and merge what searches left unmerged."""
        with guarded():
            self._blocks.catch_up(self._log, thoroughly=True)

    def require_unrestricted(self) -> None:
        """Raise StoreError in a restricted view, which may not write, copy or check the index."""
        if self.restriction:
            raise StoreError("A restricted view is read-only. Use the index that it came from.")

    @contextmanager
    def writing(self, wait: bool = False) -> Iterator[Writer]:
        """Begin a run, of which an index has one at a time. Threads of this store take turns.

        Only an edit can change the index meanwhile, and only while the writer is `paused`.

        Args:
            wait: If another store or process has a run, wait for as long as that takes,
                instead of raising StoreError after a few seconds.
        """
        self.require_unrestricted()
        with guarded(), self._run_turn, ExitStack() as held:
            with explained("write to", self.folder):
                patience = -1 if wait else WRITER_PATIENCE_SECONDS
                held.enter_context(self._acquired(FileLock(self.folder / RUN_LOCK), patience))
            yield held.enter_context(self._writer())

    @contextmanager
    def editing(self) -> Iterator[Writer]:
        """Become the writer for a change to a few existing records, between a run's commits."""
        self.require_unrestricted()
        with guarded(), self._edit_turn, self._writer() as writer:
            yield writer

    def back_up(self, folder: Path, progress: ProgressCallback) -> None:
        """Copy the latest commit to a new folder, in the format that it has now.

        The copy has nothing that is derived, removed or replaced. Commits wait only while the
        database is copied.
        """
        self.require_unrestricted()
        if folder.resolve().is_relative_to(self.folder.resolve()):
            raise StoreError(f"{folder} lies inside the index. Back it up to another place.")
        with (twin := Store(folder))._drafting() as copy:
            segments = self._copy_database(copy)
            formats.read_as_current(copy, formats.version_of(copy, self.folder))
            copy.execute("PRAGMA foreign_keys = ON")
            writer = Writer(twin.folder, copy)
            dead = writer.tombstones()
            for done, (entry, segment) in enumerate(segments, 1):
                if isinstance(segment, StoreError):
                    raise segment
                if entry.key in dead:
                    writer.rewrite([segment], dead)
                else:
                    segment.copy_to(twin.folder)
                progress(Progress("Copying", done, len(segments), "segments"))
            writer.scrub_database()

    def audit(self, progress: ProgressCallback) -> Audit:
        """Check the database and every segment for damage.

        The check works on a copy of the database, so it neither waits for a writer nor holds one
        up.
        """
        self.require_unrestricted()
        scratch = sqlite3.connect("", isolation_level=None)
        with guarded(), explained("check", self.folder), closing(scratch):
            segments = self._copy_database(scratch)
            if formats.version_of(scratch, self.folder) < formats.FORMAT_VERSION:
                formats.migrate(scratch)
            return audit(scratch, segments, progress)

    def size_on_disk(self) -> int:
        """Return the bytes in all the index's files, including derived ones."""
        size = 0
        for parent, _, names in os.walk(self.folder):
            for name in names:
                with suppress(FileNotFoundError):  # A writer may be compacting.
                    size += Path(parent, name).stat().st_size
        return size

    def _copy_database(self, copy: sqlite3.Connection) -> OpenSegments:
        """Copy the database into `copy`, and open the segments that the same commit lists."""

        def mapped(entry: SegmentEntry) -> Segment | StoreError:
            try:
                return Segment(self.folder, entry)
            except StoreError as error:
                return error

        with self._one_view() as database:
            segments = [(e, mapped(e)) for e in Reader(self.folder, database).segments()]
            database.backup(copy)
        return segments

    @contextmanager
    def _writer(self) -> Iterator[Writer]:
        """Yield a writer that holds its lock, on a database of the current format."""
        with ExitStack() as held:
            with explained("write to", self.folder):
                database = held.enter_context(closing(connect(self.folder, writing=True)))
                writer = Writer(self.folder, database)
                held.enter_context(self._acquired(writer.lock, BUSY_SECONDS))
                if formats.version_of(database, self.folder) < formats.FORMAT_VERSION:
                    formats.migrate(database)
                writer.sweep()
                self.derived.sweep()
            yield writer

    @contextmanager
    def _log(self) -> Iterator[ChangeLog]:
        with self._as_current() as database:
            yield ChangeLog(self.folder, database)

    @contextmanager
    def _as_current(self) -> Iterator[sqlite3.Connection]:
        """Yield a read transaction in which an older format has the current format's tables."""
        with self._one_view() as database:
            formats.read_as_current(database, formats.version_of(database, self.folder))
            yield database

    @contextmanager
    def _one_view(self) -> Iterator[sqlite3.Connection]:
        with (
            guarded(),
            explained("read", self.folder),
            self._gate.admitted(),
            self._pool.transaction() as database,
        ):
            yield database

    @contextmanager
    def _drafting(self) -> Iterator[sqlite3.Connection]:
        """Yield a new index's database. The folder becomes an index only once all is on disk."""
        draft = self.folder / DRAFT
        with guarded(), explained("create", self.folder):
            self._require_vacant()
            self.folder.mkdir(parents=True, exist_ok=True)
            with self._acquired(FileLock(self.folder / LOCK), WRITER_PATIENCE_SECONDS):
                self._require_vacant()
                try:
                    draft.write_bytes(b"")
                    shutil.rmtree(self.folder / SEGMENTS, ignore_errors=True)
                    with closing(sqlite3.connect(draft, isolation_level=None)) as database:
                        yield database
                except BaseException:
                    shutil.rmtree(self.folder / SEGMENTS, ignore_errors=True)
                    draft.unlink(missing_ok=True)
                    raise
                draft.rename(self.folder / DATABASE)
                sync_folder(self.folder)

    def _require_vacant(self) -> None:
        # A creation or backup that was killed may have left these.
        leftovers = [LOCK, DRAFT, f"{DRAFT}-journal"]
        if (self.folder / DRAFT).exists():
            leftovers.append(SEGMENTS)
        if self.folder.exists() and (
            not self.folder.is_dir() or any(p.name not in leftovers for p in self.folder.iterdir())
        ):
            raise StoreError(
                f"{self.folder} already exists, and a new index never overwrites. "
                "Open it if it is an index, or choose another path."
            )

    def _acquired(self, lock: BaseFileLock, seconds: float) -> AbstractContextManager[object]:
        try:
            return lock.acquire(seconds)
        except Timeout:
            raise StoreError(
                f"Another writer is changing {self.folder}. Try again when it has finished."
            ) from None
