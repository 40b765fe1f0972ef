"""Describing records in one process, as a pipeline of fetching, decoding and networks.

Records go in, and batches of vectors and changed records come out, for the caller to store. Threads
fetch and decode a bounded number of pictures ahead, so that the networks do not wait.
"""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from tgir.arrays import Array
from tgir.describe.describer import Describer
from tgir.describe.upright import UprightBatch
from tgir.errors import ImageError
from tgir.index.ingest.changes import RecordUpdate, fetch, is_mutable, prepare_update
from tgir.index.results import Failure, Report
from tgir.settings import setting, usable_cores
from tgir.sources.record import Record
from tgir.sources.remote.session import RequestSession
from tgir.sources.source import FetchContext, Fetched
from tgir.stopwatch import Stopwatch
from tgir.store import StoredRecord
from tgir.store.rows import captions_by_picture
from tgir.threads import BackgroundPool

Task = tuple[Record, StoredRecord | None] | Failure
"""A record with what is stored under its id, unless it has failed already."""


class Described(NamedTuple):
    """Records with their new vectors. Each array in `columns` has a row for each picture."""

    records: Sequence[StoredRecord]
    columns: Mapping[str, Array]
    is_partial: bool = False
    """Whether these are only the columns that depend on the caption, and the others stay."""


@dataclass
class WriteBatch:
    """What is to be written to the store for some tasks, and their part of the run's report."""

    described: list[Described] = field(default_factory=list)
    amended: list[StoredRecord] = field(default_factory=list)
    """The records that have changed, but keep their vectors."""
    report: Report = field(default_factory=Report)
    is_settled: bool = True
    """Whether no earlier task still waits for the networks, so now is a good time to commit."""


class Describing:
    """One pass of the networks over a run's tasks.

    Args:
        describer: The networks.
        defer: Whether a record whose caption alone has changed keeps its vectors for now.
        is_commit_due: Asked after each task. If true, all that has been begun is finished.
    """

    def __init__(
        self, describer: Describer, defer: bool, is_commit_due: Callable[[], bool] = lambda: False
    ) -> None:
        self._describer, self._defer, self._is_commit_due = describer, defer, is_commit_due
        self._pipeline, self._stopwatch = describer.pipeline, Stopwatch()
        self._batch: list[RecordUpdate] = []
        self._waiting_pictures = 0
        self._running: deque[tuple[list[RecordUpdate], UprightBatch]] = deque()

    def outcomes(self, tasks: Iterable[Task]) -> Generator[WriteBatch, None, None]:
        """Describe the tasks, and yield what is to be written. The last holds the time by stage."""
        self._pipeline.restore_batch_size()  # A shortage of memory may have passed.
        with closing(self._prepared(tasks)) as prepared:
            for each in prepared:
                if isinstance(each, Failure):
                    yield WriteBatch(report=Report(failed=[each]), is_settled=False)
                elif each.inputs is None:
                    each.count_in(report := Report())
                    amended = [] if each.after == each.before else [each.after]
                    yield WriteBatch(amended=amended, report=report, is_settled=False)
                else:
                    self._batch.append(each)
                    self._waiting_pictures += len(each.inputs)
                # From a slow source, a GPU's batch may take minutes to fill.
                is_due = self._is_commit_due()
                if is_due or self._waiting_pictures >= self._pipeline.batch_size:
                    self._submit()
                    yield self._collect(0 if is_due else self._describer.device.batches_ahead)
        self._submit()
        yield self._collect(leaving=0)
        yield WriteBatch(report=Report(seconds=self._stopwatch.seconds))

    def _prepared(self, tasks: Iterable[Task]) -> Generator[RecordUpdate | Failure, None, None]:
        """Yield each task's update in order, while threads work on a bounded number of others."""
        # One decoder for each core: they share one allowance of memory, however many they are.
        decoders, patience = usable_cores(), setting("commit_seconds")
        # Each fetcher holds one download until it is decoded, which bounds memory and disk.
        fetchers = decoders + max(setting("object_reads"), setting("connections"))
        context = FetchContext(RequestSession(), self._describer.largest_side)
        ahead: deque[tuple[float, Future[RecordUpdate | Failure] | Failure]] = deque()
        room = decoders
        with (
            BackgroundPool(decoders, "tgir-decode") as decoding,
            BackgroundPool(fetchers, "tgir-fetch") as fetching,
            ExitStack() as on_leaving,
        ):
            on_leaving.callback(context.session.ended.set)
            for task in tasks:
                if isinstance(task, Failure):
                    ahead.append((time.monotonic(), task))
                elif task[0].is_remote:
                    future = fetching.submit(self._fetch_ahead, *task, context, decoding)
                    ahead.append((time.monotonic(), future))
                    room = fetchers
                else:
                    future = decoding.submit(self._prepare, *task, context)
                    ahead.append((time.monotonic(), future))
                    if is_mutable(task[0]):
                        future.result()
                is_full = len(ahead) > 2 * self._pipeline.batch_size + room
                # A slow source would leave minutes of records waiting for a GPU's queue to fill.
                if is_full or time.monotonic() - ahead[0][0] >= patience:
                    yield _result(ahead.popleft()[1])
            yield from (_result(pending) for _, pending in ahead)

    def _fetch_ahead(
        self, record: Record, stored: StoredRecord | None, context: FetchContext, decoding: Executor
    ) -> RecordUpdate | Failure:
        """Wait for a remote original on this thread, and hand only its download to a decoder."""
        try:
            fetched = fetch(record, stored, context, self._describer.recipe, self._defer)
        except ImageError as error:
            return Failure(record.id, str(error))
        work = partial(self._prepare, record, stored, context, fetched)
        return decoding.submit(work).result() if fetched.decode else work()

    def _prepare(
        self,
        record: Record,
        stored: StoredRecord | None,
        context: FetchContext,
        fetched: Fetched | None = None,
    ) -> RecordUpdate | Failure:
        """Work out one record's update on a decoder's thread, returning any failure to read it."""
        describer, defer = self._describer, self._defer
        with self._stopwatch.timing("decode"):
            try:
                fetched = fetched or fetch(record, stored, context, describer.recipe, defer)
                return prepare_update(record, stored, fetched, describer, defer)
            except ImageError as error:
                return Failure(record.id, str(error))

    def _submit(self) -> None:
        """Start the networks on the pictures that have been decoded."""
        waiting, self._batch, self._waiting_pictures = self._batch, [], 0
        for is_partial, pipeline in ((False, self._pipeline), (True, self._describer.recaptioning)):
            if batch := [update for update in waiting if update.is_partial == is_partial]:
                inputs = [picture for update in batch for picture in update.inputs or ()]
                captions = captions_by_picture([update.after for update in batch])
                probe = self._describer.probe
                started = UprightBatch(pipeline, probe, inputs, captions, self._stopwatch)
                self._running.append((batch, started))

    def _collect(self, leaving: int) -> WriteBatch:
        """Wait for the oldest batches, until only `leaving` still run, and return the results.

        Unless all must be finished, a batch that starts a second pass runs on until the next call.
        That pass is queued behind the later batches, and waiting for it would drain the device.
        """
        written = WriteBatch(is_settled=not leaving)
        while len(self._running) > leaving:
            if leaving and self._running[0][1].start_second_pass():
                break
            batch, started = self._running.popleft()
            records = [update.after for update in batch]
            written.described.append(Described(records, started.columns(), batch[0].is_partial))
            for update in batch:
                update.count_in(written.report)
        return written


def _result(pending: Future[RecordUpdate | Failure] | Failure) -> RecordUpdate | Failure:
    return pending if isinstance(pending, Failure) else pending.result()
