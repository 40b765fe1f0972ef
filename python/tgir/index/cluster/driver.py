"""`Index.add` on a cluster. This process is the one writer, and writes in the records' order."""

import itertools
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from tgir.errors import InputError
from tgir.index import ingest
from tgir.index.changes import detached
from tgir.index.cluster.connection import connected
from tgir.index.cluster.crew import Crew
from tgir.index.cluster.worker import Orders, Outcome
from tgir.index.results import Report
from tgir.index.state import OpenIndex
from tgir.io.decoding.limits import most_megapixels
from tgir.io.record import Record
from tgir.progress import Progress
from tgir.store import StoredRecord


def add_on_cluster(
    index: OpenIndex,
    writer: ingest.Ledger,
    records: Iterable[Record],
    address: str,
    device: str,
    defer: bool,
) -> Report:
    records, total = ingest.in_working_order(records)
    report, held, committed_at = Report(), list[Outcome](), time.monotonic()

    def commit() -> None:
        outcomes, held[:] = held[:], []
        described = [batch for outcome in outcomes for batch in outcome.described]
        ingest.write(writer, described, [r for outcome in outcomes for r in outcome.amended])

    index.progress(Progress("Indexing", 0, total))
    orders = Orders(index.recipe, index.library.folder, most_megapixels(), defer)
    with connected(address), closing(Crew(orders, device)) as crew:
        entries = _portable(writer, records, report)
        chunks = iter(lambda: list(itertools.islice(entries, crew.chunk_size)), [])
        try:
            for outcome in crew.outcomes(chunks):
                _require_shared(outcome.unseen)
                held.append(outcome)
                _tally(report, outcome.report)
                is_full = len(held) * crew.chunk_size >= ingest.COMMIT_ROWS
                if is_full or time.monotonic() - committed_at >= ingest.COMMIT_SECONDS:
                    commit()
                    committed_at = time.monotonic()
                index.progress(Progress("Indexing", report.total, total))
        finally:
            commit()
    index.progress(Progress("Indexing", report.total, report.total))
    return report


def _portable(
    writer: ingest.Ledger, records: Iterable[Record], report: Report
) -> Iterator[tuple[Record, StoredRecord | None]]:
    seen = set()
    for record in records:
        stored = ingest.stored_as(writer, record)
        if record.id in seen:
            report.failed.append(ingest.given_twice(record))
            continue
        seen.add(record.id)
        yield detached(record), stored


def _require_shared(unseen: Iterable[Path]) -> None:
    for file in filter(os.path.exists, unseen):
        raise InputError(
            f"A node of the Ray cluster cannot see {file}. Mount the pictures at the same path on "
            "every node."
        )


def _tally(report: Report, part: Report) -> None:
    report.added += part.added
    report.updated += part.updated
    report.unchanged += part.unchanged
    report.failed += part.failed
    report.seconds = dict(Counter(report.seconds) + Counter(part.seconds))
