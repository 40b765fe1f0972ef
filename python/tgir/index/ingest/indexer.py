"""Describing records and committing them, in this process, on actors, or for an upgrade."""

import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from tgir.describe.describer import Describer
from tgir.errors import ImageError
from tgir.index.ingest.actors import WorkerOptions, on_actors
from tgir.index.ingest.changes import require_record_object, require_same_root
from tgir.index.ingest.describing import Described, Describing, Task, WriteBatch
from tgir.index.results import Failure, Report
from tgir.models.library import ModelLibrary
from tgir.progress import Progress, ProgressCallback
from tgir.recipe import Recipe
from tgir.settings import current_settings, setting
from tgir.sources.record import Record
from tgir.stopwatch import Stopwatch
from tgir.store import StoredRecord, Writer

COMMIT_ROWS = 4096

Reworded = Mapping[str, tuple[StoredRecord, StoredRecord]]
"""By id, a record before and after a change of wording that has been stored."""


@dataclass
class CommitLoop:
    """Commits described pictures at intervals, and also on Ctrl-C, as they are dear to make again.

    Commits run on another thread, one at a time, so that this one goes on feeding the networks.
    """

    writer: Writer
    progress: ProgressCallback
    reworded: Reworded = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._seconds, self._committed_at = setting("commit_seconds"), time.monotonic()
        self._held, self._rows, self._stopwatch = WriteBatch(), 0, Stopwatch()
        self._committing: Future[None] | None = None

    def is_due(self) -> bool:
        """Tell whether enough time has passed for the next commit."""
        return bool(time.monotonic() - self._committed_at >= self._seconds)

    def run(self, outcomes: Generator[WriteBatch, None, None], total: int | None) -> Report:
        """Commit the outcomes in their order, and add up their reports. `total` is for progress."""
        report = Report(seconds=self._stopwatch.seconds)
        self.progress(Progress("Indexing", 0, total))
        try:
            with closing(outcomes), ThreadPoolExecutor(1, "tgir-commit") as thread:
                for outcome in outcomes:
                    self._take(outcome, report)
                    is_due = self._rows >= COMMIT_ROWS or (outcome.is_settled and self.is_due())
                    if is_due or (self._committing and self._committing.done()):
                        self._await_commit()
                    if is_due:
                        self._committing = thread.submit(
                            self._store_on_own_connection, self._handed_over()
                        )
                    self.progress(Progress("Indexing", report.total, total))
        finally:
            self._await_commit()
            self._store(self.writer, self._handed_over())
        self.progress(Progress("Indexing", report.total, report.total))
        return report

    def _take(self, outcome: WriteBatch, report: Report) -> None:
        amended = [r for r in outcome.amended if r not in self.reworded.get(r.id, ())[1:]]
        self._held.described += outcome.described
        self._held.amended += amended
        self._rows += len(amended) + sum(len(batch.records) for batch in outcome.described)
        report.added += outcome.report.added
        report.updated += outcome.report.updated
        report.unchanged += outcome.report.unchanged
        report.failed += outcome.report.failed
        for stage, seconds in outcome.report.seconds.items():
            self._stopwatch.add(stage, seconds)

    def _handed_over(self) -> WriteBatch:
        held, self._held, self._rows = self._held, WriteBatch(), 0
        self._committed_at = time.monotonic()
        return held

    def _await_commit(self) -> None:
        """Wait for the running commit, even through Ctrl-C, so that the lock outlasts it."""
        committing, self._committing = self._committing, None
        interruption = None
        while committing and not committing.done():
            try:
                wait([committing])
            except KeyboardInterrupt as error:
                interruption = error
        if committing:
            committing.result()
        if interruption:
            raise interruption

    def _store_on_own_connection(self, held: WriteBatch) -> None:
        with self.writer.on_this_thread() as writer:
            self._store(writer, held)

    def _store(self, writer: Writer, held: WriteBatch) -> None:
        with self._stopwatch.timing("store"):
            for is_partial in (False, True):
                if alike := [batch for batch in held.described if batch.is_partial == is_partial]:
                    writer.put(*_joined(alike))
            if held.amended:
                writer.amend(held.amended)


@dataclass(frozen=True)
class Indexer:
    """Describes records by one recipe. Calling `describer` loads the networks, the first time."""

    recipe: Recipe
    describer: Callable[[], Describer]
    library: ModelLibrary
    device: str

    def index(
        self,
        writer: Writer,
        records: Iterable[Record],
        defer: bool = False,
        ray: str | None = None,
        reworded: Reworded | None = None,
    ) -> Report:
        """Describe the records' new and changed pictures, and commit them as they come.

        Args:
            writer: The index's writer.
            records: The records. Those whose pictures are unchanged only have their wording stored.
            defer: Leave the vectors of changed captions for later.
            ray: The Ray cluster that does the work, if this process is not to.
            reworded: The changes of wording that were stored before this call. They are still
                reported as updates.
        """
        if isinstance(records, Sequence) and not records:
            return Report()  # No network need be loaded.
        total = len(records) if isinstance(records, Sequence) else None
        loop = CommitLoop(writer, self.library.progress, reworded or {})
        tasks = _tasks(writer, in_working_order(records), loop.reworded)
        if ray is None:
            return loop.run(Describing(self.describer(), defer, loop.is_due).outcomes(tasks), total)
        orders = WorkerOptions(self.recipe, self.library.folder, current_settings(), defer)
        return loop.run(on_actors(tasks, orders, ray, self.device), total)

    def describe_again(self, writer: Writer, ids: Iterable[str]) -> Report:
        """Bring these records' vectors up to date, from their originals."""
        records, failures = [], []
        for stored in filter(None, map(writer.record, ids)):
            try:
                records.append(Record(stored.id, stored.original(), page=stored.source.page))
            except ImageError as error:
                failures.append(Failure(stored.id, str(error)))
        report = self.index(writer, records)
        report.failed += failures
        return report


def given_twice(record: Record) -> Failure:
    """Return the failure of a record whose id has already come in this run."""
    return Failure(record.id, "Its id was given twice; the first was used.")


def in_working_order(records: Iterable[Record]) -> Iterable[Record]:
    """Group the records that share a caption, as the text encoder remembers only recent ones."""
    if not isinstance(records, Sequence):
        return records
    groups: dict[str | int, list[Record]] = defaultdict(list)
    first_with_id: dict[str, str | int] = {}
    for at, record in enumerate(records):
        groups[first_with_id.setdefault(record.id, record.caption or at)].append(record)
    return (record for group in groups.values() for record in group)


def _tasks(writer: Writer, records: Iterable[Record], reworded: Reworded) -> Iterator[Task]:
    seen = set()
    for record in map(require_record_object, records):
        stored = reworded[record.id][0] if record.id in reworded else writer.record(record.id)
        require_same_root(record, stored)
        yield given_twice(record) if record.id in seen else (record, stored)
        seen.add(record.id)


def _joined(batches: Sequence[Described]) -> Described:
    records = [record for batch in batches for record in batch.records]
    columns = {
        n: np.concatenate([batch.columns[n] for batch in batches]) for n in batches[0].columns
    }
    return Described(records, columns, batches[0].is_partial)
