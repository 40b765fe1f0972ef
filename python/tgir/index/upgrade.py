"""Building an index with another recipe from the records of an existing one.

The vector columns that both recipes share are copied, and the others are made from the originals.
A repeated upgrade first brings what it has built into line with the old index, so it both resumes
and takes in changes.
"""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from tgir.arrays import Array
from tgir.describe.columns import TURN
from tgir.describe.describer import Describer
from tgir.errors import ImageError, StoreError
from tgir.index.columns import Reuse
from tgir.index.ingest.describing import Described, Describing, Task, WriteBatch
from tgir.index.ingest.indexer import CommitLoop, Indexer
from tgir.index.ingest.removals import is_many, mass_removal
from tgir.index.ingest.wording import afresh, differs, restated
from tgir.index.results import Failure, Report
from tgir.recipe import Recipe
from tgir.runtimes import Runtime
from tgir.sources.record import Record
from tgir.store import Snapshot, Store, StoredRecord, Writer
from tgir.store.reader import withdrawal


@dataclass(frozen=True)
class _Origin:
    """The records and vectors of one commit of the old index."""

    records: Mapping[str, StoredRecord]
    keys: Mapping[str, int]
    snapshot: Snapshot
    reuse: Reuse
    recipe: Recipe
    """The recipe of the index that is being built, which decides whether prints are kept."""

    @cached_property
    def turned(self) -> set[str]:
        """The ids of the pictures that the two recipes may describe in different turns."""
        if (may_be_turned := self.reuse.may_be_turned) is None or not self.records:
            return set()
        ids = {key: name for name, key in self.keys.items()}
        blocks = self.snapshot.blocks(np.arange(len(self.snapshot)))
        found = (at[may_be_turned(partial(self.snapshot.read, positions=at))] for at in blocks)
        return {ids[key] for block in found for key in self.snapshot.keys[block].tolist()}

    def columns(self, records: Sequence[StoredRecord]) -> dict[str, Array]:
        """Read these records' rows of the columns that are copied, under their new names."""
        firsts = self.snapshot.positions(np.array([self.keys[record.id] for record in records]))
        pairs = zip(firsts, records, strict=True)
        at = np.concatenate([first + np.arange(record.picture_count) for first, record in pairs])
        self.snapshot.verify(at)
        copied = {new: self.snapshot.read(old, at) for new, old in self.reuse.copied.items()}
        return {TURN: np.zeros((len(at), 1), np.uint8), **copied} if self.recipe.upright else copied

    def marked(self, record: StoredRecord) -> StoredRecord:
        """Mark a record to be described afresh, if its copied columns may be of another turn."""
        return afresh(record) if record.id in self.turned else record

    def carried(self, name: str) -> StoredRecord:
        """Return an old record for the new index. It stays deferred only if guidance is copied."""
        record = self.records[name]
        if not (self.recipe.find_frame if record.has_stated_prints else self.recipe.find_prints):
            record = replace(record, prints=(), has_stated_prints=False)
        return replace(record, deferred=record.deferred and self.reuse.copies_guidance)


def upgrade(
    old: Store,
    new: Store,
    indexer: Indexer,
    runtime: Callable[[], Runtime],
    allow_mass_removal: bool,
) -> Report:
    """Bring `new`, whose `indexer` this is, up to the records that `old` holds now."""
    # An erasure commits its removals before it changes this, so the records are no older.
    erasure = old.derived.last_erasure().decode(errors="replace")
    with old.reading() as reader:
        reader.require_sound_recipe()
        by_key, heritage = reader.all_records(), reader.upgrade_heritage()
        reuse, open_snapshot = Reuse.of(reader.recipe(), indexer.recipe), reader.open_snapshot()
    records = {by_key[key].id: by_key[key] for key in sorted(by_key)}
    keys = {record.id: key for key, record in by_key.items()}
    origin = _Origin(records, keys, open_snapshot(False), reuse, indexer.recipe)

    with new.writing() as writer:
        if not writer.is_empty() and writer.upgrade_source() != str(old.folder.resolve()):
            raise StoreError(
                f"{new.folder} holds records of its own, which an upgrade would overwrite. "
                "Choose a new path."
            )
        held, by_name = writer.ids(), set(heritage.withdrawals)
        lost = [name for name in held if name not in records and withdrawal(name) not in by_name]
        if is_many(len(lost), len(held)) and not allow_mass_removal:
            raise mass_removal(lost, len(held))
        writer.begin_upgrade(str(old.folder.resolve()), heritage)
        report, wanted = _catch_up(writer, origin, indexer)
        loop = CommitLoop(writer, indexer.library.progress)
        if reuse.rest is None or not wanted:
            outcomes = _copied(origin, wanted)
        else:
            describer = Describer(reuse.rest, indexer.library, runtime())
            describer.largest_side = indexer.describer().largest_side  # so that it decodes alike
            describing = Describing(describer, False, loop.is_due)
            outcomes = _completed(
                origin, describing.outcomes(_tasks(wanted, reuse.rest.find_frame))
            )
        built = loop.run(outcomes, len(wanted))
        # Copied columns do not go with fresh ones, where the original has changed since.
        changed = [
            r.id for r in wanted if (now := writer.record(r.id)) and not now.source.fingerprint
        ]
        stale = [name for name in changed if reuse.rest or name in origin.turned]
        redone = indexer.describe_again(writer, stale)
        # Describing them again has dropped their lettering, which holds if the file is the same.
        twins = filter(None, map(writer.record, stale))
        writer.amend([_updated(twin, records[twin.id], indexer.recipe) for twin in twins])
        report = replace(
            report, added=built.added, failed=built.failed + redone.failed, seconds=built.seconds
        )
        failures = [(each.id, records[each.id].source.root, each.reason) for each in report.failed]
        writer.note_failures(failures, tried=records, folder=None)
        # The token may have been deleted with the old index's derived files, so a removal counts.
        if held and (report.removed or erasure != writer.upgraded_erasure()):
            writer.erase(new.derived)
        writer.note_upgraded_erasure(erasure)
    return report


def _catch_up(
    writer: Writer, origin: _Origin, indexer: Indexer
) -> tuple[Report, list[StoredRecord]]:
    """Bring an earlier run's records up to date, and return a report and those still to build."""
    held = {record.id: record for record in writer.all_records().values()}
    gone = [name for name in held if name not in origin.records]
    writer.remove([*gone, *(name for name, _ in writer.failures() if name not in origin.records)])
    amended = [
        after
        for name, before in held.items()
        if name in origin.records
        and differs(before, after := _updated(before, origin.records[name], indexer.recipe))
    ]
    writer.amend(amended)

    def is_built(record: StoredRecord) -> bool:
        if (twin := held.get(record.id)) is None or not twin.source.fingerprint:
            return False
        boxes = [(each.stated_frame, each.stated_prints) for each in (twin, record)]
        has_boxes = boxes[0] == boxes[1] or not indexer.recipe.find_frame
        if twin.source.page != record.source.page or not has_boxes:
            return False
        # A twin with the file's present stamp was read later than the old index read that file.
        return twin.source.fingerprint == record.source.fingerprint or (
            twin.source.is_there() and twin.source.stamp == twin.source.current_stamp()
        )

    wanted = [record for record in origin.records.values() if not is_built(record)]
    kept = len(origin.records) - len(wanted)
    updated = len({record.id for record in amended} - {record.id for record in wanted})
    return Report(
        updated=updated, unchanged=kept - updated, removed=len(gone), removed_ids=gone
    ), wanted


def _updated(twin: StoredRecord, record: StoredRecord, recipe: Recipe) -> StoredRecord:
    """Return the new index's `twin` with all that `record` has gained without a new picture."""
    twin = restated(record, twin, recipe)
    if not twin.source.has_same_picture(record.source):
        return twin
    old, new = twin.source, record.source
    has_moved = (old.file, old.packed_path()) != (new.file, new.packed_path())
    return replace(twin, lettering=record.lettering, source=new if has_moved else old)


def _copied(origin: _Origin, wanted: Sequence[StoredRecord]) -> Generator[WriteBatch, None, None]:
    """Yield the records with all their columns copied, where no network need run."""
    for block in origin.snapshot.blocks(np.arange(len(wanted))) if wanted else ():
        records = [origin.marked(origin.carried(wanted[at].id)) for at in block]
        yield WriteBatch(
            [Described(records, origin.columns(records))], [], Report(added=len(block))
        )


def _tasks(wanted: Sequence[StoredRecord], has_frames: bool) -> Iterator[Task]:
    """Yield a task to describe each record's original, or a failure if it has none."""
    for stored in wanted:
        source = stored.source
        try:
            yield (
                Record(
                    stored.id,
                    stored.original(),
                    stored.caption,
                    page=source.page,
                    root=source.root,
                    frame=stored.stated_frame if has_frames else None,
                    prints=stored.stated_prints if has_frames else None,
                ),
                None,
            )
        except ImageError as error:
            yield Failure(stored.id, str(error))


def _completed(
    origin: _Origin, outcomes: Iterator[WriteBatch]
) -> Generator[WriteBatch, None, None]:
    """Give freshly described pictures their old records' wording, and the copied columns."""

    def completed(fresh: StoredRecord) -> StoredRecord:
        old = origin.carried(fresh.id)
        record = replace(old, source=fresh.source, size=fresh.size, blank=fresh.blank)
        if fresh.prints != old.prints:
            # The copied columns have no rows for these prints, so only the scan is stored for now.
            record = afresh(record) if origin.reuse.copied else record
            record = replace(record, prints=() if origin.reuse.copied else fresh.prints)
        if fresh.source.has_same_picture(old.source):
            return origin.marked(record)
        record = replace(record, lettering=None)
        return afresh(record) if origin.reuse.copied else record

    for outcome in outcomes:
        described = []
        for fresh, columns, _ in outcome.described:
            records = list(map(completed, fresh))
            pairs = zip(fresh, records, strict=True)
            rows = np.concatenate([np.arange(a.picture_count) < b.picture_count for a, b in pairs])
            copied = origin.columns(records) if origin.reuse.copied else {}
            described.append(Described(records, copied | {n: c[rows] for n, c in columns.items()}))
        yield replace(outcome, described=described)
