"""A run over many records: `Index.add` and `Index.sync`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace

from tgir.errors import ImageError, InputError
from tgir.index.ingest.changes import Change, detached, require_record_object, source_of
from tgir.index.ingest.folders import surely_gone
from tgir.index.ingest.indexer import COMMIT_ROWS, Indexer, given_twice
from tgir.index.ingest.planning import IngestOptions, Plan, holdings_of, plan_run, stored_records
from tgir.index.ingest.wording import differs, is_unlisted, reworded
from tgir.index.results import Failure, Report
from tgir.pictures.images import check_picture
from tgir.sources.collection import Collection
from tgir.sources.record import Record
from tgir.sources.remote.address import Place
from tgir.sources.remote.fetching import is_unchanged
from tgir.sources.source import Source
from tgir.store import Store, StoredRecord, Writer


def add(
    store: Store, indexer: Indexer, records: Iterable[Record], options: IngestOptions
) -> Report:
    """Carry out a run.

    Wording and removals are committed first, so that closing a record waits for no picture.
    """
    store.require_unrestricted()
    if not isinstance(records, Iterable):
        raise InputError("add and sync take several records. Put a single one in a list.")
    collection = None
    if isinstance(records, Collection):
        holdings = holdings_of(store.reading, records.root, options.redo)
        records = collection = records.for_index(holdings)
    elif options.prune or options.restore:
        raise InputError(
            "Pruning and restoring need a whole folder, as `tgir.read_collection` gives it."
        )
    if (options.is_sync or options.redo or options.dry_run) and not isinstance(records, Sequence):
        records = [detached(require_record_object(record)) for record in records]
    if options.dry_run:
        assert isinstance(records, Sequence)
        plan = plan_run(store.reading, indexer.recipe, records, options)
        _require_right_disk(plan, collection)
        return _concluded(_foreseen(store, plan, options.defer), plan, collection)

    with store.writing() as writer:
        writer.require_sound_recipe()
        if isinstance(records, Sequence):
            plan = plan_run(lambda: nullcontext(writer), indexer.recipe, records, options)
            report = _run_planned(writer, indexer, plan, collection)
            roots = {record.id: record.root for record in plan.records}
        else:
            plan, roots = Plan(indexer.recipe, options), {}
            report = _run_stream(writer, indexer, plan, _noting(writer, records, plan, roots))

        report = _concluded(report, plan, collection)
        folder = None if collection is None else collection.root
        writer.note_failures(
            [(each.id, roots.get(each.id, folder), each.reason) for each in report.failed],
            tried=roots,
            folder=folder if collection or report.failed else None,
        )
        if lost_pages := sorted(set(report.removed_ids).difference(plan.removed, plan.pruned)):
            plan.require_few_losses(pruned=[*plan.pruned, *lost_pages])
            writer.remove(lost_pages)
    return report


def _run_planned(
    writer: Writer, indexer: Indexer, plan: Plan, collection: Collection | None
) -> Report:
    plan.require_few_losses()
    writer.remember(plan.rows.fits, plan.columns)
    _store_wording(writer, [after for _, after in plan.reworded.values()])
    if plan.unwanted:
        writer.remove(plan.unwanted)
    # Missing files say nothing against the catalogue, so they hold up no closing of a record.
    _require_right_disk(plan, collection)
    if plan.pruned:
        plan.require_few_losses(pruned=plan.pruned)
        writer.remove(plan.pruned)
    if not plan.records:
        return Report()
    return indexer.index(writer, plan.records, plan.options.defer, plan.options.ray, plan.reworded)


def _run_stream(writer: Writer, indexer: Indexer, plan: Plan, records: Iterator[Record]) -> Report:
    try:
        report = indexer.index(writer, records, plan.options.defer, plan.options.ray)
    finally:
        writer.remember(plan.rows.fits, plan.columns)
        _store_leftover_wording(writer, plan, plan.reworded.keys() - set(plan.stripped))
    plan.require_few_losses(of_at_least=writer.count())
    _store_leftover_wording(writer, plan, plan.stripped)
    return report


def _store_wording(writer: Writer, records: Sequence[StoredRecord]) -> None:
    for start in range(0, len(records), COMMIT_ROWS):
        writer.amend(records[start : start + COMMIT_ROWS])


def _noting(
    writer: Writer, records: Iterable[Record], plan: Plan, roots: dict[str, Place | None]
) -> Iterator[Record]:
    """Plans a stream as it passes. Stripping waits for its end, when the guard can count."""
    for record in map(require_record_object, records):
        if record.id not in roots:
            roots[record.id] = record.root
            (record,) = plan.admitted(writer, [record])
            plan.consider(record, writer.record(record.id))
        yield replace(record, author="caller", entry=None) if is_unlisted(record) else record


def _store_leftover_wording(writer: Writer, plan: Plan, ids: Iterable[str]) -> None:
    """That of a stream's records which indexing has not stored, as their pictures failed."""
    left = []
    for now in filter(None, map(writer.record, ids)):
        after = plan.reworded[now.id][1]
        wanted = reworded(Record(now.id, b"", after.caption), now, plan.recipe)
        if differs(
            now, wanted := replace(wanted, metadata=after.metadata, provenance=after.provenance)
        ):
            left.append(wanted)
    _store_wording(writer, left)


def _require_right_disk(plan: Plan, collection: Collection | None) -> None:
    if plan.is_wrong_disk and collection is not None:
        raise InputError(
            f"None of the {len(plan.absent):,} pictures that were indexed from {collection.root} "
            "is there now, so none was added or removed. Check the address, or that the right "
            "disk is mounted. To drop them all, use `tgir remove`."
        )


def _foreseen(store: Store, plan: Plan, defer: bool) -> Report:
    """What indexing would report. Of a new file only the header is read, and nothing is fetched."""
    report, seen = Report(), set()
    stored_ones = stored_records(store.reading, (record.id for record in plan.records))
    for record, (_, stored) in zip(plan.records, stored_ones, strict=True):
        if record.id in seen:
            report.failed.append(given_twice(record))
            continue
        seen.add(record.id)
        stored = plan.reworded[record.id][0] if record.id in plan.reworded else stored
        try:
            after = reworded(record, stored, plan.recipe)
            if isinstance(source := record.image, Source):
                is_same = is_unchanged(source, known := after.source)
                source = replace(source, fingerprint=known.fingerprint if is_same else "new")
                after = replace(after, source=source)
            else:
                after = replace(after, source=source_of(record, stored) if stored else after.source)
                if not stored or after.source.fingerprint != stored.source.fingerprint:
                    check_picture(record.image, page=record.page)
        except ImageError as error:
            report.failed.append(Failure(record.id, str(error)))
        else:
            Change(stored, replace(after, deferred=defer and after.deferred), None).count_in(report)
    return report


def _concluded(report: Report, plan: Plan, collection: Collection | None) -> Report:
    """Return the report with what became of the records that the run did not bring."""
    gone = list(plan.removed)
    if collection is not None:
        report.failed += [Failure(*each) for each in collection.unread.items()]
    if collection is not None and plan.options.prune:
        gone += surely_gone(collection, plan.absent, {failure.id for failure in report.failed})
    report.removed_ids = list(dict.fromkeys(gone))
    report.removed = len(report.removed_ids)
    report.missing = sorted(plan.absent.keys() - set(gone))
    unseen = plan.reworded.keys() - {record.id for record in plan.records}
    report.updated += len(unseen.difference(gone))
    report.stripped, report.withdrawn = plan.stripped, plan.withdrawn
    report.uncaptioned, report.unmatched = plan.uncaptioned, plan.rows.refused
    return report
