"""What a run over many records will change, worked out before anything does."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import TypeVar

from tgir.catalogue.choices import CatalogueReading, ChosenColumns
from tgir.catalogue.matching.names import split_page
from tgir.errors import InputError
from tgir.index.ingest.changes import require_record_object, require_same_root
from tgir.index.ingest.folders import Absent, absent_from, require_no_doubles, surely_gone
from tgir.index.ingest.removals import is_many, mass_removal
from tgir.index.ingest.rows import RowGuard
from tgir.index.ingest.wording import afresh, differs, is_catalogued, is_unlisted, reworded
from tgir.recipe import Recipe
from tgir.sources.collection import Collection, Holdings
from tgir.sources.record import Record
from tgir.sources.remote.address import Place
from tgir.sources.source import Source
from tgir.store import Reader, StoredRecord
from tgir.store.reader import EVERY_PAGE
from tgir.text.spelling import id_spelling

LOOKUPS_PER_READ = 2000

Reading = Callable[[], AbstractContextManager[Reader]]
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class IngestOptions:
    """The options of `Index.add` and `Index.sync`."""

    is_sync: bool = False
    prune: bool = False
    restore: frozenset[str] = frozenset()
    redo: Sequence[str] = ()
    rematch: Sequence[str] = ()
    allow_mass_removal: bool = False
    dry_run: bool = False
    defer: bool = False
    ray: str | None = None


@dataclass
class Plan:
    """All that a run will change, apart from what its pictures decide."""

    recipe: Recipe
    options: IngestOptions
    records: Iterable[Record] = ()
    """The records whose pictures are to be looked at. A stream plans each one as it is read."""
    roots: dict[str, Place | None] = field(default_factory=dict)
    """The folder of each of those, by id."""
    reworded: dict[str, tuple[StoredRecord, StoredRecord]] = field(default_factory=dict)
    """Each record whose wording changes, before and after."""
    stripped: list[str] = field(default_factory=list)
    unwanted: list[str] = field(default_factory=list)
    """The ids to be removed, with any failure that is stored for them."""
    removed: list[str] = field(default_factory=list)
    """Those of the unwanted that are records."""
    pruned: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    uncaptioned: list[str] = field(default_factory=list)
    absent: Absent = field(default_factory=dict)
    columns: dict[Place, ChosenColumns] = field(default_factory=dict)
    """The new choice of columns for each folder where it has changed."""
    is_wrong_disk: bool = False
    """Pruning was asked for, but none of the folder's records has its file."""
    held: int = 0
    """How many of the index's records the run is about."""
    catalogued: int = 0
    """How many of those hold wording from a catalogue."""
    catalogued_lost: int = 0
    """How many of those are to be removed."""
    least_total: int = 0
    """A stream may name only a few records, so its losses are measured against the whole index."""
    stored: set[str] = field(default_factory=set)
    """The ids whose new wording has been committed."""
    deleted: set[str] = field(default_factory=set)
    """The ids whose removal has been committed."""

    def __post_init__(self) -> None:
        self.rows = RowGuard(lambda name: _fits_any(name, self.options.rematch))
        self._readings: set[tuple[Place, CatalogueReading]] = set()

    def is_redone(self, record_id: str) -> bool:
        """Tell whether the user wants this record's picture to be described again."""
        return _fits_any(record_id, self.options.redo)

    def check_columns(self, reader: Reader, root: Place, reading: CatalogueReading) -> None:
        """Hold a reading of a folder's catalogue to the stored columns, and note its own."""
        if (root, reading) in self._readings:
            return
        self._readings.add((root, reading))
        if not reading.follows(stored := self.columns.get(root) or reader.chosen_columns(root)):
            raise InputError(
                f"These records were read by other columns than {root} was indexed with. Name the "
                "columns, or give read_collection remembered=index.chosen_columns(folder)."
            )
        if (chosen := reading.replacing(stored)).to_json() != stored.to_json():
            self.columns[root] = chosen

    def admitted(self, reader: Reader, records: Sequence[Record]) -> list[Record]:
        """Return the records, held to the columns and rows that the index remembers for them."""
        for record in records:
            if record.entry and record.root:
                self.check_columns(reader, record.root, record.entry.reading)
        return self.rows.judged(reader, records)

    def consider(self, record: Record, stored: StoredRecord | None) -> None:
        """Note what the record does to the wording of the one that is stored under its id."""
        require_same_root(record, stored)
        if stored is None:
            return
        self.held += 1
        self.catalogued += is_catalogued(stored)
        is_redone = self.is_redone(record.id)
        stored = afresh(stored) if is_redone else stored
        if record.author == "file" and not stored.caption and stored.provenance.caption != "file":
            if is_redone:
                stored = replace(stored, provenance=replace(stored.provenance, caption="file"))
            elif record.caption:  # Taking it would describe the picture again, by surprise.
                self.uncaptioned.append(record.id)
        if (is_new := differs(stored, after := reworded(record, stored, self.recipe))) or is_redone:
            self.reworded[record.id] = stored, after
            self.stripped += [record.id] * (is_new and is_unlisted(record))

    def require_few_losses(self, *, with_pruned: bool) -> None:
        """Stop a run whose source may have been cut off, before it loses many records.

        Args:
            with_pruned: Whether to count the records whose files have gone.
        """
        removed = list(dict.fromkeys([*self.removed, *(self.pruned if with_pruned else ())]))
        total = max(self.held, self.least_total)
        uncatalogued = len(self.stripped) + self.catalogued_lost
        is_mass = is_many(len(removed), total) or is_many(
            uncatalogued, max(self.catalogued, self.least_total)
        )
        if is_mass and not self.options.allow_mass_removal:
            advice = " For a partial catalogue, give --keep-unlisted." if uncatalogued else ""
            if self.rows.refused:
                advice += (
                    " If the catalogue now names its files in another way, give --rematch '*'."
                )
            raise mass_removal(removed, total, self.stripped, advice)


def holdings_of(reading: Reading, root: Place, redo: Sequence[str] = ()) -> Holdings:
    """Return what an index has of a folder. Objects whose ids fit `redo` count as changed."""

    def sources() -> dict[str, Source]:
        with reading() as reader:
            held = reader.sources_under(root)
        return {k: replace(s, stamp=None) if _fits_any(k, redo) else s for k, s in held.items()}

    with reading() as reader:
        return Holdings(reader.chosen_columns(root), sources)


def plan_run(
    reading: Reading, recipe: Recipe, records: Iterable[Record], options: IngestOptions
) -> Plan:
    """Work out a run. This only reads, a little at a time, so that a dry run holds up no writer."""
    plan = Plan(recipe, options)
    if not isinstance(records, Sequence):
        with reading() as reader:
            plan.least_total = reader.count()
        plan.records = _planned_in_passing(reading, plan, records)
        return plan

    plan.records = list(map(require_record_object, records))
    without_picture = (
        _plan_folder(reading, plan, records) if isinstance(records, Collection) else []
    )

    for batch in _batches([*plan.records, *without_picture]):
        with reading() as reader:
            plan.rows.survey(reader, batch)
    plan.records = _admitted(reading, plan, plan.records)
    without_picture = _admitted(reading, plan, without_picture)

    plan.roots = {record.id: record.root for record in plan.records}
    firsts = {record.id: record for record in reversed([*plan.records, *without_picture])}
    if options.is_sync:
        with reading() as reader:
            held = dict.fromkeys([*reader.ids(), *(name for name, _ in reader.failures())])
        dropped = [name for name in held if name not in firsts and name not in plan.absent]
        plan.unwanted = list(dict.fromkeys([*plan.unwanted, *dropped]))

    new = []
    for name, stored in stored_records(reading, reversed(firsts)):
        plan.consider(firsts[name], stored)
        new += [firsts[name]] * (stored is None)
    for name, stored in stored_records(reading, plan.unwanted):
        if stored:
            plan.removed.append(name)
            plan.catalogued += is_catalogued(stored)
            plan.catalogued_lost += is_catalogued(stored)
    plan.held += len({*plan.removed, *plan.absent} - firsts.keys())
    if isinstance(records, Collection) and new and not options.is_sync:
        with reading() as reader:
            require_no_doubles(reader, records, new)
    return plan


def stored_records(
    reading: Reading, ids: Iterable[str]
) -> Iterator[tuple[str, StoredRecord | None]]:
    """Yield each id with its stored record, in short reads."""
    for names in _batches(ids):
        with reading() as reader:
            found = reader.records_by_id(names)
        yield from ((name, found.get(name)) for name in names)


def _planned_in_passing(
    reading: Reading, plan: Plan, records: Iterable[Record]
) -> Iterator[Record]:
    """Plan a stream record by record. One without a row is stripped only after the guard."""
    for record in map(require_record_object, records):
        if record.id not in plan.roots:
            plan.roots[record.id] = record.root
            with reading() as reader:
                (record,) = plan.admitted(reader, [record])
                plan.consider(record, reader.record(record.id))
        yield replace(record, author="caller", entry=None) if is_unlisted(record) else record


def _admitted(reading: Reading, plan: Plan, records: Iterable[Record]) -> list[Record]:
    """Hold the records to their rows, and drop those that may not stay without one."""
    admitted = []
    for batch in _batches(records):
        with reading() as reader:
            judged = plan.admitted(reader, batch)
        for record in judged:
            if is_unlisted(record) and record.entry and record.entry.reading.unlisted == "remove":
                plan.unwanted.append(record.id)
            else:
                admitted.append(record)
    return admitted


def _plan_folder(reading: Reading, plan: Plan, collection: Collection) -> list[Record]:
    """Plan what only a whole folder tells: which records stay out, and which have lost their files.

    Returns:
        What the catalogue says of the records whose pictures are not to be looked at.
    """
    options, ids = plan.options, {record.id for record in collection}
    restored = set(map(id_spelling, options.restore))
    if unknown := restored - ids:
        raise InputError(f"{min(unknown)!r} cannot be restored: this run has no such id.")
    with reading() as reader:
        if catalogue := collection.findings.reading:
            plan.check_columns(reader, collection.root, catalogue)
        known = reader.sources_under(collection.root)
        plan.withdrawn = _withdrawn(reader, collection, known, restored)
    hidden = {name: source for name, source in known.items() if collection.may_hide(source)}
    waiting = [r for r in collection if r.id in hidden and _is_seen_in_part(r, hidden[r.id])]
    staying_out = {*plan.withdrawn, *(record.id for record in waiting)}
    plan.records = [record for record in collection if record.id not in staying_out]
    # Such a canvas keeps its wording, but the manifests that could be read can still close it.
    said = [replace(record, caption=None, metadata=None, author="caller") for record in waiting]
    if options.is_sync:
        plan.absent = {name: hidden[name] for name in sorted(hidden.keys() - ids)}
        return said + collection.records_for(plan.absent)

    plan.absent = absent_from(collection, known)
    plan.is_wrong_disk = options.prune and 0 < len(plan.absent) == len(known)
    if options.prune and not plan.is_wrong_disk:
        # Whether a file has lost a page, or is just damaged, shows only when it has been read.
        plan.pruned = surely_gone(collection, plan.absent, failed=ids)
    plan.unwanted = [record.id for record in collection.left_out]
    others = known.keys() - ids - set(plan.unwanted) - set(plan.pruned)
    return said + collection.records_for({name: known[name] for name in sorted(others)})


def _withdrawn(
    reader: Reader, collection: Collection, known: Mapping[str, Source], restored: set[str]
) -> list[str]:
    """Return the collection's ids that were removed by name, alone or with their whole file."""
    files = {record.id: split_page(record.id)[0] for record in collection}
    files = {name: file for name, file in files.items() if not restored & {name, file}}
    out = set(reader.withdrawn([*files, *(file + EVERY_PAGE for file in files.values())]))
    return [
        name
        for name, file in files.items()
        if name in out or (file + EVERY_PAGE in out and name not in known)
    ]


def _is_seen_in_part(record: Record, hidden: Source) -> bool:
    """Tell whether a canvas has lost a manifest that listed it, which may only be down."""
    return isinstance(record.image, Source) and not set(hidden.trail) <= set(record.image.trail)


def _fits_any(record_id: str, patterns: Sequence[str]) -> bool:
    name = record_id.casefold()
    return any(name == each or fnmatchcase(name, each) for each in map(str.casefold, patterns))


def _batches(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(itertools.islice(rest, LOOKUPS_PER_READ)):
        yield batch
