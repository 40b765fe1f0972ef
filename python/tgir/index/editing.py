"""Updating and removing records by id."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from tgir.errors import ImageError
from tgir.index.ingest import Ingest
from tgir.index.records import find_key, original_file, require_key
from tgir.index.results import Failure, Report
from tgir.index.state import OpenIndex
from tgir.index.wording import reworded
from tgir.io.images import ImageSource
from tgir.io.record import Record
from tgir.io.spelling import id_spelling
from tgir.store import StoredRecord, Writer


def remove(index: OpenIndex, names: Sequence[str], missing_ok: bool, erase: bool) -> int:
    """An id that failed can be withdrawn too, and one that is withdrawn can still be erased."""
    with index.store.writing() as writer:
        spelt = [id_spelling(str(name)) for name in names]
        failed = {name for name, _ in writer.failures()}.intersection([*map(str, names), *spelt])
        known = failed.union(writer.withdrawn([*map(str, names), *spelt]) if erase else ())
        keys = [
            (find_key if missing_ok or {str(name), ours} & known else require_key)(writer, name)
            for name, ours in zip(names, spelt, strict=True)
        ]
        found = writer.ids_of(filter(None, keys))
        writer.remove([*found, *failed], withdraw=True)
        if erase:
            writer.erase(index.store.derived)
            index.forget_gallery()
    return len(found)


def update(
    index: OpenIndex,
    writer: Writer,
    stored: StoredRecord,
    wanted: Record,
    image: ImageSource | None,
    defer: bool,
) -> None:
    """It fails as a whole only where it cannot be right as called, and no metadata is at stake."""
    after = reworded(wanted, replace(stored, deferred=False), index.recipe)
    needs_picture = image is not None or (after.deferred and not defer)
    is_stored_first = wanted.metadata is not None or (image is None and stored.source.file)
    if is_stored_first or not needs_picture:
        writer.amend([replace(after, deferred=after.deferred or stored.deferred)])
    if not needs_picture:
        return
    try:
        if image is None:
            record = replace(wanted, image=original_file(stored), page=stored.source.page)
        else:
            record = replace(wanted, image=image)
        for failure in (
            Ingest(writer, index.describer(), index.progress, defer).run([record]).failed
        ):
            raise ImageError(failure.reason)
    except ImageError as error:
        if is_stored_first:
            error.args = (f"{error} Its caption and metadata have been stored.",)
        raise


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
