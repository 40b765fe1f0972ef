"""Describing records and committing them, in this process, on actors, or for an upgrade."""

import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import compress

import numpy as np

from tgir.describe.describer import Describer
from tgir.errors import ImageError
from tgir.index.ingest.actors import WorkerOptions, on_actors
from tgir.index.ingest.changes import require_record_object, require_same_root
from tgir.index.ingest.describing import Describing, Task, WriteBatch
from tgir.index.ingest.recaptioning import guide_again
from tgir.index.ingest.wording import differs, restated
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
StoreWording = Callable[[Writer, Sequence[str]], None]
"""Stores any new wording of the existing records with these ids, just before their pictures."""


@dataclass
class CommitLoop:
    """Commits described pictures at intervals, and also on Ctrl-C, as they are dear to make again.

    Commits run on another thread, one at a time, so that this one goes on feeding the networks.
    Between commits, others may edit or remove records. So an existing record keeps the wording that
    it has at that moment, which only `store_wording` changes, and a removed one stays out.
    """

    writer: Writer
    progress: ProgressCallback
    store_wording: StoreWording = lambda writer, ids: None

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
        with self.writer.paused():
            self.progress(Progress("Indexing", 0, total))
            try:
                with closing(outcomes), ThreadPoolExecutor(1, "tgir-commit") as thread:
                    for outcome in outcomes:
                        self._take(outcome, report)
                        self._commit_if_due(thread, outcome.is_settled)
                        self.progress(Progress("Indexing", report.total, total))
            finally:
                self._await_commit()
                self._store(self.writer, self._handed_over())
            self.progress(Progress("Indexing", report.total, report.total))
        return report

    def _commit_if_due(self, thread: ThreadPoolExecutor, is_settled: bool) -> None:
        is_due = self._rows >= COMMIT_ROWS or (is_settled and self.is_due())
        if is_due or (self._committing and self._committing.done()):
            self._await_commit()
        if is_due:
            self._committing = thread.submit(self._store_on_own_connection, self._handed_over())

    def _take(self, outcome: WriteBatch, report: Report) -> None:
        self._held.described += outcome.described
        self._held.amended += outcome.amended
        described = (record for batch in outcome.described for record in batch.records)
        self._rows += len(outcome.amended) + sum(record.picture_count for record in described)
        report.added += outcome.report.added
        report.updated += outcome.report.updated
        report.unchanged += outcome.report.unchanged
        report.failed += outcome.report.failed
        report.too_small += outcome.report.too_small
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
        described = [record for batch in held.described for record in batch.records]
        if ids := [record.id for record in (*described, *held.amended)]:
            with self._stopwatch.timing("store"), writer.resumed():
                self.store_wording(writer, ids)
                _write(writer, held, ids)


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
        store_wording: StoreWording = lambda writer, ids: None,
    ) -> Report:
        """Describe the records' new and changed pictures, and commit them as they come.

        Args:
            writer: The index's writer.
            records: The records. A new one is stored with its wording.
            defer: Leave the vectors of changed captions for later.
            ray: The Ray cluster that does the work, if this process is not to.
            reworded: The changes of wording that were stored before this call. They are still
                reported as updates.
            store_wording: What stores any other changes to the wording of existing records.
        """
        if isinstance(records, Sequence) and not records:
            return Report()  # No network need be loaded.
        total = len(records) if isinstance(records, Sequence) else None
        loop = CommitLoop(writer, self.library.progress, store_wording)
        seen: set[str] = set()
        tasks = _tasks(writer, in_working_order(records), reworded or {}, seen)
        if ray is not None:  # The actors have the GPUs, but no stored regions.
            options = WorkerOptions(self.recipe, self.library.folder, current_settings(), defer)
            return loop.run(on_actors(tasks, options, ray, self.device), total)
        from_regions = self.recipe.recaptions_from_regions
        describing = Describing(self.describer(), defer or from_regions, loop.is_due)
        report = loop.run(describing.outcomes(tasks), total)
        if from_regions and not defer:
            self.catch_up(writer, [name for name in writer.deferred_ids() if name in seen])
        return report

    def catch_up(self, writer: Writer, ids: Sequence[str]) -> Report:
        """Bring these records' vectors up to date with their captions, from regions if possible."""
        if ids and self.recipe.recaptions_from_regions and (guide := self.describer().region_guide):
            return Report(updated=guide_again(writer, guide, ids, self.library.progress))
        return self.describe_again(writer, ids)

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


def _tasks(
    writer: Writer, records: Iterable[Record], reworded: Reworded, seen: set[str]
) -> Iterator[Task]:
    """Yield a task for each record, and add its id to `seen`."""
    for record in map(require_record_object, records):
        stored = reworded[record.id][0] if record.id in reworded else writer.record(record.id)
        require_same_root(record, stored)
        yield given_twice(record) if record.id in seen else (record, stored)
        seen.add(record.id)


def _write(writer: Writer, held: WriteBatch, ids: Sequence[str]) -> None:
    """Store a batch, whose records have these `ids`, without undoing any edit made meanwhile."""
    now, recipe = writer.records_by_id(ids), cache(writer.recipe)
    removed = writer.removed_meanwhile([name for name in ids if name not in now])

    def with_present_wording(record: StoredRecord) -> StoredRecord:
        return restated(now[record.id], record, recipe()) if record.id in now else record

    def fits_stored_vectors(record: StoredRecord) -> bool:
        return (
            (stored := now.get(record.id)) is not None
            and stored.source.has_same_picture(record.source)
            and (stored.stated_frame, stored.prints) == (record.stated_frame, record.prints)
        )

    for is_partial in (False, True):
        alike = [batch for batch in held.described if batch.is_partial == is_partial]
        records = [record for batch in alike for record in batch.records]
        is_kept = [fits_stored_vectors(r) if is_partial else r.id not in removed for r in records]
        if kept := [with_present_wording(record) for record in compress(records, is_kept)]:
            rows = np.repeat(is_kept, [record.picture_count for record in records])
            columns = {
                name: np.concatenate([batch.columns[name] for batch in alike])[rows]
                for name in alike[0].columns
            }
            writer.put(kept, columns, is_partial)
    amended = map(with_present_wording, filter(fits_stored_vectors, held.amended))
    if changed := [record for record in amended if differs(now[record.id], record)]:
        writer.amend(changed)
