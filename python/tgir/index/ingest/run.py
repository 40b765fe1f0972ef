"""A run over many records, as `Index.add` and `Index.sync` make it.

Every run takes the same steps: plan, commit what the plan has decided, describe the pictures, and
commit what has been decided since. Wording and removals come before the pictures, so that closing
a record waits for none. A sequence is planned whole beforehand, and a stream as its records pass.
A dry run makes the same plan, and estimates the rest. Others may edit records between the commits.
"""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from tgir.errors import ImageError, InputError
from tgir.index.ingest.changes import RecordUpdate, detached, foreseen_source, require_record_object
from tgir.index.ingest.folders import surely_gone
from tgir.index.ingest.indexer import COMMIT_ROWS, Indexer, given_twice
from tgir.index.ingest.planning import IngestOptions, Plan, holdings_of, plan_run, stored_records
from tgir.index.ingest.wording import afresh, differs, merged, overrides_its_source, reworded
from tgir.index.results import Failure, Report
from tgir.sources.collection import Collection
from tgir.sources.record import Record
from tgir.store import Store, Writer


def add(
    store: Store, indexer: Indexer, records: Iterable[Record], options: IngestOptions
) -> Report:
    """Carry out a run, or with `options.dry_run` only report what it would do."""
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
        plan = plan_run(store.reading, indexer.recipe, records, options)
        _require_right_disk(plan, collection)
        return _concluded(_estimated(store, plan), plan, collection)

    with store.writing() as writer:
        writer.require_sound_recipe()
        with writer.paused():
            plan = plan_run(lambda: nullcontext(writer), indexer.recipe, records, options)
        _commit(writer, plan, collection)
        # Stripping waits for the guard, which cannot judge a stream until it has ended.
        store_additions = partial(_store_wording, plan=plan, with_stripped=False)
        try:
            report = indexer.index(
                writer,
                plan.records,
                options.defer,
                options.ray,
                reworded=dict(plan.reworded),
                store_wording=store_additions,
            )
        finally:
            _store_choices(writer, plan)
            store_additions(writer, plan.reworded)
        report = _concluded(report, plan, collection)
        folder = None if collection is None else collection.root
        writer.note_failures(
            [(each.id, plan.roots.get(each.id, folder), each.reason) for each in report.failed],
            tried=plan.roots,
            folder=folder if collection or report.failed else None,
        )
        _commit(writer, plan, collection)
    return report


def _commit(writer: Writer, plan: Plan, collection: Collection | None) -> None:
    """Store what the plan has decided and not stored yet, as far as the guard allows."""
    plan.require_few_losses(with_pruned=False)
    _store_choices(writer, plan)
    _store_wording(writer, plan.reworded, plan, with_stripped=True)
    _remove(writer, plan, plan.unwanted)
    # Missing files say nothing against the catalogue, so they hold up no closing of a record.
    _require_right_disk(plan, collection)
    plan.require_few_losses(with_pruned=True)
    _remove(writer, plan, plan.pruned)


def _store_choices(writer: Writer, plan: Plan) -> None:
    """Store the rows and columns that the plan has chosen since the last call."""
    writer.remember(plan.rows.fits, plan.columns)
    plan.rows.fits, plan.columns = {}, {}


def _store_wording(writer: Writer, among: Iterable[str], plan: Plan, with_stripped: bool) -> None:
    """Store the wording that is planned for some ids, unless it has been stored already."""
    ids = [name for name in among if name in plan.reworded and name not in plan.stored]
    if not with_stripped:
        stripped = set(plan.stripped)
        ids = [name for name in ids if name not in stripped]
    for start in range(0, len(ids), COMMIT_ROWS):
        amended = []
        for now in writer.records_by_id(ids[start : start + COMMIT_ROWS]).values():
            wanted = merged(*plan.reworded[now.id], now, plan.recipe)
            if differs(now, wanted := afresh(wanted) if plan.is_redone(now.id) else wanted):
                amended.append(wanted)
        if amended:
            writer.amend(amended)
    plan.stored.update(ids)


def _remove(writer: Writer, plan: Plan, ids: Sequence[str]) -> None:
    """Remove records. One that a program has changed is withdrawn, as it may have been closed."""
    if pending := [name for name in ids if name not in plan.deleted]:
        records = writer.records_by_id(pending).values()
        writer.remove(pending, withdrawing=[r.id for r in records if overrides_its_source(r)])
        plan.deleted.update(pending)


def _require_right_disk(plan: Plan, collection: Collection | None) -> None:
    if plan.is_wrong_disk and collection is not None:
        raise InputError(
            f"None of the pictures that were indexed from {collection.root} "
            "is there now, so none was added or removed. Check the address, or that the right "
            "disk is mounted. To drop them all, use `tgir remove`."
        )


def _estimated(store: Store, plan: Plan) -> Report:
    """Estimate what indexing would report, from files' headers and without fetching anything."""
    report, seen, defer = Report(), set(), plan.options.defer
    stored_ones = stored_records(store.reading, (record.id for record in plan.records))
    for record, (_, stored) in zip(plan.records, stored_ones, strict=True):
        if record.id in seen:
            report.failed.append(given_twice(record))
            continue
        seen.add(record.id)
        stored = plan.reworded[record.id][0] if record.id in plan.reworded else stored
        try:
            after = reworded(record, stored, plan.recipe)
            after = replace(after, source=foreseen_source(record, stored))
        except ImageError as error:
            report.failed.append(Failure(record.id, str(error)))
        else:
            after = replace(after, deferred=defer and after.deferred)
            RecordUpdate(stored, after, inputs=None).count_in(report)
    return report


def _concluded(report: Report, plan: Plan, collection: Collection | None) -> Report:
    """Complete the report with the records that the run did not bring, and the plan's pruning."""
    if collection is not None:
        report.failed += [Failure(*each) for each in collection.unread.items()]
        if plan.options.prune:  # Whether a file has lost pages shows only once it has been read.
            failed = {failure.id for failure in report.failed}
            plan.pruned = surely_gone(collection, plan.absent, failed)
    gone = [*plan.removed, *plan.pruned]
    report.removed_ids = list(dict.fromkeys(gone))
    report.removed = len(report.removed_ids)
    report.missing = sorted(plan.absent.keys() - set(gone))
    unseen = plan.reworded.keys() - plan.roots.keys()
    report.updated += len(unseen.difference(gone))
    report.stripped, report.withdrawn = plan.stripped, plan.withdrawn
    report.uncaptioned, report.unmatched = plan.uncaptioned, plan.rows.refused
    return report
