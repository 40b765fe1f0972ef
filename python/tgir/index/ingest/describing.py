"""Describing records in one process: threads fetch and decode ahead of the networks."""

import contextvars
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from tgir.arrays import Array
from tgir.describe.describer import Describer
from tgir.describe.pipeline import Pending
from tgir.errors import ImageError
from tgir.index.ingest.changes import Change, assess, fetch, is_mutable
from tgir.index.results import Failure, Report
from tgir.settings import setting, usable_cores
from tgir.sources.record import Record
from tgir.sources.remote.fetching import Fetched, Fetcher
from tgir.sources.remote.visit import Visit
from tgir.sources.source import Source
from tgir.stopwatch import Stopwatch
from tgir.store import StoredRecord

Task = tuple[Record, StoredRecord | None] | Failure
"""A record with what is stored under its id, unless it has failed already."""


class Described(NamedTuple):
    """Records, with a row of each column for each."""

    records: Sequence[StoredRecord]
    columns: Mapping[str, Array]
    is_partial: bool = False
    """Then they keep their other columns."""


@dataclass
class Outcome:
    """What is to be written for some tasks."""

    described: list[Described] = field(default_factory=list)
    amended: list[StoredRecord] = field(default_factory=list)
    """These keep their vectors."""
    report: Report = field(default_factory=Report)
    is_settled: bool = True
    """Nothing before it still waits for the networks, so this is a good time to commit."""


class Describing:
    """One pass over tasks. When `is_commit_due`, it finishes all that it has begun."""

    def __init__(
        self, describer: Describer, defer: bool, is_commit_due: Callable[[], bool] = lambda: False
    ) -> None:
        self._describer, self._defer, self._is_commit_due = describer, defer, is_commit_due
        self._pipeline, self._stopwatch = describer.pipeline, Stopwatch()
        self._batch: list[Change] = []
        self._running: deque[tuple[list[Change], Pending]] = deque()

    def outcomes(self, tasks: Iterable[Task]) -> Generator[Outcome, None, None]:
        """In the tasks' order. The last holds the time by stage."""
        self._pipeline.restore_batch_size()  # a shortage of memory may have passed
        with closing(self._assessed(tasks)) as assessed:
            for each in assessed:
                if isinstance(each, Failure):
                    yield Outcome(report=Report(failed=[each]), is_settled=False)
                elif each.inputs is None:
                    each.count_in(report := Report())
                    yield Outcome([], [each.after] * (each.after != each.before), report, False)
                else:
                    self._batch.append(each)
                # From a slow source, a GPU's batch may take minutes to fill.
                if (is_due := self._is_commit_due()) or len(
                    self._batch
                ) >= self._pipeline.batch_size:
                    self._submit()
                    yield self._collect(0 if is_due else self._describer.device.batches_ahead)
        self._submit()
        yield self._collect(leaving=0)
        yield Outcome(report=Report(seconds=self._stopwatch.seconds))

    def _assessed(self, tasks: Iterable[Task]) -> Generator[Change | Failure, None, None]:
        """In order, with a bounded number being decoded ahead."""
        # One for each core: they share one allowance of memory, however many they are.
        decoders, patience = usable_cores(), setting("commit_seconds")
        ahead: deque[tuple[float, Future[Change | Failure] | Failure]] = deque()
        pool, visit = ThreadPoolExecutor(decoders, "tgir-decode"), Visit()
        # Each reader holds one download until it is decoded, which bounds memory and disk.
        readers = decoders + max(setting("object_reads"), setting("connections"))
        reading = ThreadPoolExecutor(readers, "tgir-fetch")
        fetcher, room = Fetcher(visit, self._describer.largest_side), decoders
        try:
            for task in tasks:
                if isinstance(task, Failure):
                    ahead.append((time.monotonic(), task))
                elif isinstance(task[0].image, Source):
                    work, room = partial(self._fetch, *task, fetcher, pool), readers
                    ahead.append((time.monotonic(), _submitted(reading, work)))
                else:
                    future = _submitted(pool, partial(self._assess, *task))
                    ahead.append((time.monotonic(), future))
                    if is_mutable(task[0]):
                        future.result()
                is_full = len(ahead) > 2 * self._pipeline.batch_size + room
                # A slow source would leave minutes of records waiting for a GPU's queue to fill.
                if is_full or time.monotonic() - ahead[0][0] >= patience:
                    yield _result(ahead.popleft()[1])
            yield from (_result(pending) for _, pending in ahead)
        finally:
            visit.ended.set()
            for threads in (reading, pool):
                threads.shutdown(wait=False, cancel_futures=True)  # Ctrl-C waits for no master

    def _fetch(
        self, record: Record, stored: StoredRecord | None, fetcher: Fetcher, decoders: Executor
    ) -> Change | Failure:
        try:
            fetched = fetch(record, stored, fetcher, self._describer.recipe, self._defer)
        except ImageError as error:
            return Failure(record.id, str(error))
        work = partial(self._assess, record, stored, fetched)
        return _submitted(decoders, work).result() if fetched.content else work()

    def _assess(
        self, record: Record, stored: StoredRecord | None, fetched: Fetched | None = None
    ) -> Change | Failure:
        with self._stopwatch.timing("decode"):
            try:
                return assess(record, stored, self._describer, self._defer, fetched)
            except ImageError as error:
                return Failure(record.id, str(error))

    def _submit(self) -> None:
        waiting, self._batch = self._batch, []
        for is_partial, pipeline in ((False, self._pipeline), (True, self._describer.recaptioning)):
            if batch := [change for change in waiting if change.is_partial == is_partial]:
                inputs = [change.inputs for change in batch if change.inputs]
                captions = [change.after.caption for change in batch]
                self._running.append((batch, pipeline.submit(inputs, captions, self._stopwatch)))

    def _collect(self, leaving: int) -> Outcome:
        outcome = Outcome(is_settled=not leaving)
        while len(self._running) > leaving:
            batch, pending = self._running.popleft()
            records = [change.after for change in batch]
            outcome.described.append(Described(records, pending(), batch[0].is_partial))
            for change in batch:
                change.count_in(outcome.report)
        return outcome


def _submitted(threads: Executor, work: Callable[[], Change | Failure]) -> Future[Change | Failure]:
    """In a copy of the context, which holds the settings."""
    return threads.submit(contextvars.copy_context().run, work)


def _result(pending: Future[Change | Failure] | Failure) -> Change | Failure:
    return pending if isinstance(pending, Failure) else pending.result()
