"""The indexing pipeline: threads decode ahead of the networks, and commits are frequent."""

import time
from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple, Protocol

import numpy as np

from tgir.arrays import Array
from tgir.cores import usable_cores
from tgir.describe.describer import Describer
from tgir.describe.pipeline import Pending
from tgir.errors import ImageError, InputError
from tgir.index.changes import Change, assess, is_mutable, require_same_root
from tgir.index.results import Failure, Report
from tgir.io.record import Record
from tgir.progress import Progress, ProgressCallback
from tgir.stopwatch import Stopwatch
from tgir.store import StoredRecord

COMMIT_SECONDS = 20
COMMIT_ROWS = 4096
WAITING_SECONDS = 20
MOST_DECODERS = 16


class Described(NamedTuple):
    records: Sequence[StoredRecord]
    columns: Mapping[str, Array]
    is_partial: bool


class Ledger(Protocol):
    """What indexing needs of a store's writer."""

    def record(self, record_id: str) -> StoredRecord | None: ...
    def put(
        self, records: Sequence[StoredRecord], columns: Mapping[str, Array], partial: bool
    ) -> None: ...
    def amend(self, records: Sequence[StoredRecord]) -> None: ...


class Ingest:
    """One call of `Index.add`."""

    def __init__(
        self, writer: Ledger, describer: Describer, progress: ProgressCallback, defer: bool = False
    ) -> None:
        self._writer, self._describer, self._progress = writer, describer, progress
        self._pipeline, self._defer = describer.pipeline, defer
        self._stopwatch = Stopwatch()
        self._report = Report(seconds=self._stopwatch.seconds)
        self._batch: list[Change] = []
        self._running: deque[tuple[list[Change], Pending]] = deque()
        self._described: list[Described] = []
        self._amended: list[StoredRecord] = []
        self._committed_at = time.monotonic()

    def run(self, records: Iterable[Record]) -> Report:
        self._pipeline.restore_batch_size()  # a shortage of memory may have passed
        records, total = in_working_order(records)
        self._progress(Progress("Indexing", 0, total))
        try:
            with closing(self._assessed(records)) as outcomes:
                for outcome in outcomes:
                    self._take(outcome)
                    self._progress(Progress("Indexing", self._report.total, total))
            self._submit_batch()
            self._collect(leaving=0)
        finally:
            self._commit()  # also on Ctrl-C: described pictures are the expensive part
        self._progress(Progress("Indexing", self._report.total, self._report.total))
        return self._report

    def _assessed(self, records: Iterable[Record]) -> Generator[Change | Failure, None, None]:
        """Each record's outcome, in order, with a bounded number being decoded ahead."""
        decoders = min(usable_cores(), MOST_DECODERS)
        ahead: deque[tuple[float, Future[Change | Failure] | Failure]] = deque()
        seen = set()
        pool = ThreadPoolExecutor(decoders, "tgir-decode")
        try:
            for record in records:
                stored = stored_as(self._writer, record)
                if record.id in seen:
                    ahead.append((time.monotonic(), given_twice(record)))
                else:
                    seen.add(record.id)
                    future = pool.submit(self._assess, record, stored)
                    ahead.append((time.monotonic(), future))
                    if is_mutable(record):
                        future.result()
                is_full = len(ahead) > 2 * self._pipeline.batch_size + decoders
                # A slow source would leave minutes of records waiting for a GPU's queue to fill.
                if is_full or time.monotonic() - ahead[0][0] > WAITING_SECONDS:
                    yield _outcome(ahead.popleft()[1])
            yield from (_outcome(pending) for _, pending in ahead)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for a master

    def _assess(self, record: Record, stored: StoredRecord | None) -> Change | Failure:
        with self._stopwatch.timing("decode"):
            try:
                return assess(record, stored, self._describer, self._defer)
            except ImageError as error:
                return Failure(record.id, str(error))

    def _take(self, outcome: Change | Failure) -> None:
        if isinstance(outcome, Failure):
            self._report.failed.append(outcome)
        elif outcome.inputs is None:
            outcome.count_in(self._report)
            if outcome.after != outcome.before:
                self._amended.append(outcome.after)
        else:
            self._batch.append(outcome)
            if len(self._batch) >= self._pipeline.batch_size:
                self._submit_batch()
                self._collect(leaving=self._describer.device.batches_ahead)
        if time.monotonic() - self._committed_at >= COMMIT_SECONDS:
            # From a slow source, a GPU's batch may take minutes to fill.
            self._submit_batch()
            self._collect(leaving=0)
            self._commit()
        elif len(self._amended) + len(self._described) * self._pipeline.batch_size >= COMMIT_ROWS:
            self._commit()

    def _submit_batch(self) -> None:
        waiting, self._batch = self._batch, []
        for is_partial, pipeline in ((False, self._pipeline), (True, self._describer.recaptioning)):
            if not (batch := [change for change in waiting if change.is_partial == is_partial]):
                continue
            inputs = [change.inputs for change in batch if change.inputs]
            captions = [change.after.caption for change in batch]
            self._running.append((batch, pipeline.submit(inputs, captions, self._stopwatch)))

    def _collect(self, leaving: int) -> None:
        while len(self._running) > leaving:
            batch, pending = self._running.popleft()
            records = [change.after for change in batch]
            self._described.append(Described(records, pending(), batch[0].is_partial))
            for change in batch:
                change.count_in(self._report)

    def _commit(self) -> None:
        described, amended, self._described, self._amended = self._described, self._amended, [], []
        with self._stopwatch.timing("store"):
            write(self._writer, described, amended)
        self._committed_at = time.monotonic()


def in_working_order(records: Iterable[Record]) -> tuple[Iterable[Record], int | None]:
    """With their number, if that is known."""
    if not isinstance(records, Sequence):
        return records, None
    return _same_captions_together(records), len(records)


def require_record_object(record: object) -> Record:
    if not isinstance(record, Record):
        raise InputError(
            f"add and sync take tgir.Record objects, not {type(record).__name__}. "
            "For a folder, pass tgir.read_collection(folder)."
        )
    return record


def stored_as(writer: Ledger, record: Record) -> StoredRecord | None:
    stored = writer.record(require_record_object(record).id)
    require_same_root(record, stored)
    return stored


def given_twice(record: Record) -> Failure:
    return Failure(record.id, "Its id was given twice; the first was used.")


def write(writer: Ledger, described: Sequence[Described], amended: Sequence[StoredRecord]) -> None:
    for is_partial in (False, True):
        if alike := [batch for batch in described if batch.is_partial == is_partial]:
            writer.put(
                [record for batch in alike for record in batch.records],
                {
                    n: np.concatenate([batch.columns[n] for batch in alike])
                    for n in alike[0].columns
                },
                is_partial,
            )
    if amended:
        writer.amend(amended)


def _outcome(pending: Future[Change | Failure] | Failure) -> Change | Failure:
    return pending if isinstance(pending, Failure) else pending.result()


def _same_captions_together(records: Sequence[Record]) -> Iterator[Record]:
    """So that each caption is encoded once, though the text encoder remembers only recent ones."""
    groups: dict[str | int, list[Record]] = defaultdict(list)
    first_with_id: dict[str, str | int] = {}
    for at, record in enumerate(records):
        groups[first_with_id.setdefault(record.id, record.caption or at)].append(record)
    for group in groups.values():
        yield from group
