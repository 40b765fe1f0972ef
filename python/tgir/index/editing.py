"""Adding, updating and pruning records."""

import importlib.util
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tgir.describe.captions import changes_guidance
from tgir.errors import ImageError, InputError
from tgir.index.changes import wording
from tgir.index.ingest import Ingest
from tgir.index.records import original_file
from tgir.index.results import Failure, Report
from tgir.index.state import OpenIndex
from tgir.io.collection import Collection
from tgir.io.decoding.limits import most_megapixels
from tgir.io.images import ImageSource
from tgir.io.record import Record
from tgir.store import StoredRecord, Writer


def add(
    index: OpenIndex,
    records: Iterable[Record],
    device: str,
    ray: str | None,
    prune: bool,
    defer: bool,
) -> Report:
    if not isinstance(records, Iterable):
        raise InputError("add takes several records. Put a single one in a list.")
    collection = records if isinstance(records, Collection) else None
    if prune and not collection:
        raise InputError("Pruning needs a whole folder, as `tgir.read_collection` gives it.")
    if ray is not None and not importlib.util.find_spec("ray"):
        raise InputError("Ray is not installed. In tgir's checkout, run: pip install '.[ray]'")
    most_megapixels()  # a bad setting is no picture's fault
    roots: dict[str, Path | None] = {}

    def noted(records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if isinstance(record, Record):
                roots[record.id] = record.root
            yield record

    with index.store.writing() as writer:
        absent = _absent(writer, collection, prune) if collection else {}
        given = list(noted(records)) if isinstance(records, Sequence) else noted(records)
        if ray is None:
            report = Ingest(writer, index.describer(), index.progress, defer).run(given)
        else:
            from tgir.index.cluster.driver import add_on_cluster

            report = add_on_cluster(index, writer, given, ray, device, defer)
        writer.note_failures(
            [(failure.id, roots[failure.id], failure.reason) for failure in report.failed],
            tried=roots,
            folder=collection.root if collection else None,
        )
        if collection:
            gone = _surely_gone(collection, absent, report.failed) if prune and absent else []
            if gone:
                writer.remove(gone)
            report.removed = len(gone)
            report.missing = sorted(absent.keys() - set(gone))
    return report


def _absent(writer: Writer, collection: Collection, prune: bool) -> dict[str, Path]:
    """The files of the folder's records that the collection lacks, by id."""
    present = {(record.image, record.page) for record in collection}
    known = writer.sources_under(collection.root)
    # A file whose accents were composed by a copy has another path, but keeps its id.
    unnamed = known.keys() - {record.id for record in collection}
    absent = {name: known[name][0] for name in unnamed if known[name] not in present}
    if prune and absent and len(absent) == len(known):
        raise InputError(
            f"None of the {len(known):,} pictures that were indexed from {collection.root} is "
            "there now, so nothing was changed. Check that the right disk is mounted. To drop them "
            "all, use `tgir remove`."
        )
    return absent


def _surely_gone(
    collection: Collection, absent: dict[str, Path], failures: Sequence[Failure]
) -> list[str]:
    failed = {failure.id for failure in failures}
    listed = {record.image for record in collection}
    readable = listed - {record.image for record in collection if record.id in failed}
    populated = {folder for r in collection for folder in Path(str(r.image)).parents}

    def is_gone(file: Path) -> bool:
        if file in listed:  # it has lost a page
            return file in readable
        # A folder that is there but shows no picture may be unmounted or unreadable.
        return next(filter(os.path.lexists, file.parents)) in populated

    return [name for name, file in absent.items() if is_gone(file)]


def update(
    index: OpenIndex,
    writer: Writer,
    stored: StoredRecord,
    wanted: Record,
    image: ImageSource | None,
    defer: bool,
) -> None:
    caption, metadata = wording(wanted, stored)
    is_stale = changes_guidance(index.recipe, stored.caption, caption)
    if image is None and (defer or not is_stale):
        deferred = stored.deferred or is_stale
        writer.amend([replace(stored, caption=caption, metadata=metadata, deferred=deferred)])
        return
    if image is None:
        record = replace(wanted, image=original_file(stored), page=stored.source.page)
    else:
        record = replace(wanted, image=image)
    for failure in Ingest(writer, index.describer(), index.progress, defer).run([record]).failed:
        raise ImageError(failure.reason)


def describe_again(index: OpenIndex, writer: Writer, ids: Iterable[str]) -> Report:
    """Brings these records' vectors up to date, from their originals."""
    records, failures = [], []
    for stored in filter(None, map(writer.record, ids)):
        try:
            records.append(Record(stored.id, original_file(stored), page=stored.source.page))
        except ImageError as error:
            failures.append(Failure(stored.id, str(error)))
    report = Ingest(writer, index.describer(), index.progress).run(records) if records else Report()
    report.failed += failures
    return report
