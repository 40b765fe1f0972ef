"""What a run over many records will change, worked out before anything does."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from tgir.errors import InputError, MassRemovalError
from tgir.index.ingest.changes import require_record_object, require_same_root
from tgir.index.ingest.folders import Absent, absent_from, require_no_doubles, surely_gone
from tgir.index.ingest.wording import afresh, differs, is_catalogued, is_unlisted, reworded
from tgir.io.collection import Collection
from tgir.io.record import Record
from tgir.io.remote.credentials import MASK
from tgir.io.source import Source
from tgir.io.spelling import id_spelling
from tgir.recipe import Recipe
from tgir.store import Reader, StoredRecord

# A run may lose this share of the records, and so many more, without asking.
USUAL_SHARE, USUAL_EXTRA = 0.1, 2
LOOKUPS_PER_READ = 2000

Reading = Callable[[], AbstractContextManager[Reader]]


@dataclass(frozen=True)
class Wishes:
    """The options of `Index.add` and `Index.sync`."""

    is_sync: bool = False
    prune: bool = False
    restore: frozenset[str] = frozenset()
    redo: tuple[str, ...] = ()
    allow_mass_removal: bool = False
    dry_run: bool = False
    defer: bool = False
    ray: str | None = None


@dataclass
class Plan:
    """All but the pictures' part of a run."""

    recipe: Recipe
    redo: tuple[str, ...] = ()
    records: list[Record] = field(default_factory=list)
    """Those whose pictures are to be looked at."""
    reworded: dict[str, tuple[StoredRecord, StoredRecord]] = field(default_factory=dict)
    """Before and after."""
    stripped: list[str] = field(default_factory=list)
    unwanted: list[str] = field(default_factory=list)
    """To be removed, with any failure that is stored for them."""
    removed: list[str] = field(default_factory=list)
    """Those of the unwanted that are records."""
    pruned: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    uncaptioned: list[str] = field(default_factory=list)
    absent: Absent = field(default_factory=dict)
    is_wrong_disk: bool = False
    """Pruning was asked for, but none of the folder's records has its file."""
    known: int = 0
    catalogued: int = 0
    catalogued_lost: int = 0

    def consider(self, record: Record, stored: StoredRecord | None) -> None:
        """Notes what the record does to a known id's wording."""
        require_same_root(record, stored)
        if stored is None:
            return
        self.known += 1
        self.catalogued += is_catalogued(stored)
        name = record.id.casefold()
        is_redone = any(
            name == each or fnmatchcase(name, each) for each in map(str.casefold, self.redo)
        )
        stored = afresh(stored) if is_redone else stored
        if record.author == "file" and not stored.caption and stored.provenance.caption != "file":
            if is_redone:
                stored = replace(stored, provenance=replace(stored.provenance, caption="file"))
            elif record.caption:  # taking it would describe the picture again, by surprise
                self.uncaptioned.append(record.id)
        if (is_new := differs(stored, after := reworded(record, stored, self.recipe))) or is_redone:
            self.reworded[record.id] = stored, after
            self.stripped += [record.id] * (is_new and is_unlisted(record))

    def require_few_losses(self, of_at_least: int = 0) -> None:
        """So that an export that was cut off, or an empty answer from a database, loses nothing."""
        removed, stripped = len(self.removed), len(self.stripped)
        total = max(self.known + removed, of_at_least)
        catalogued = max(self.catalogued + self.catalogued_lost, of_at_least)
        if _is_many(removed, total) or _is_many(stripped + self.catalogued_lost, catalogued):
            losses = [f"remove {removed:,}"] * bool(removed)
            losses += [f"strip the catalogue's text from {stripped:,}"] * bool(stripped)
            raise MassRemovalError(
                f"This run would {' and '.join(losses)} of {total:,} records, such as "
                f"{(self.removed + self.stripped)[0]!r}, so it has stopped first. Check that the "
                "export is whole. If this is meant, give --allow-mass-removal (in Python, "
                "allow_mass_removal=True). For a partial catalogue, give --keep-unlisted."
            )


def plan_run(reading: Reading, recipe: Recipe, records: Sequence[Record], wishes: Wishes) -> Plan:
    """It only reads, a little at a time."""
    plan = Plan(recipe, wishes.redo, list(map(require_record_object, records)))
    for_absent = (
        _plan_folder(reading, plan, records, wishes) if isinstance(records, Collection) else []
    )
    firsts = {record.id: record for record in reversed([*plan.records, *for_absent])}
    if wishes.is_sync:
        with reading() as reader:
            held = dict.fromkeys([*reader.ids(), *(name for name, _ in reader.failures())])
        plan.unwanted = [name for name in held if name not in firsts and name not in plan.absent]

    new = []
    for name, stored in stored_records(reading, reversed(firsts)):
        plan.consider(firsts[name], stored)
        new += [firsts[name]] * (stored is None)
    for name, stored in stored_records(reading, plan.unwanted):
        if stored:
            plan.removed.append(name)
            plan.catalogued_lost += is_catalogued(stored)
    if isinstance(records, Collection) and new and not wishes.is_sync:
        with reading() as reader:
            require_no_doubles(reader, records, new)
    return plan


def stored_records(
    reading: Reading, ids: Iterable[str]
) -> Iterator[tuple[str, StoredRecord | None]]:
    """In short reads, so that a dry run holds up no writer."""
    rest = iter(ids)
    while names := list(itertools.islice(rest, LOOKUPS_PER_READ)):
        with reading() as reader:
            found = reader.records_by_id(names)
        yield from ((name, found.get(name)) for name in names)


def _plan_folder(
    reading: Reading, plan: Plan, collection: Collection, wishes: Wishes
) -> list[Record]:
    """Returns what the catalogue says of its other records, such as those without files."""
    ids = {record.id for record in collection}
    restored = set(map(id_spelling, wishes.restore))
    if unknown := restored - ids:
        raise InputError(f"{min(unknown)!r} cannot be restored: this run has no such id.")
    with reading() as reader:
        plan.withdrawn = reader.withdrawn(r.id for r in collection if r.id not in restored)
        known = reader.sources_under(collection.root)
    hidden = {name: source for name, source in known.items() if collection.may_hide(source)}
    staying_out = set(plan.withdrawn)
    if collection.unread:
        staying_out.update(r.id for r in collection if _usurps(r, hidden.get(r.id)))
    plan.records = [record for record in collection if record.id not in staying_out]
    if wishes.is_sync:
        plan.absent = {name: hidden[name] for name in hidden.keys() - (ids - staying_out)}
        return []

    plan.absent = absent_from(collection, known)
    plan.is_wrong_disk = wishes.prune and 0 < len(plan.absent) == len(known)
    if wishes.prune and not plan.is_wrong_disk:
        # Whether a file has lost a page, or is just damaged, shows only when it has been read.
        plan.pruned = surely_gone(collection, plan.absent, failed=ids)
    is_asked = wishes.allow_mass_removal or wishes.dry_run
    if MASK in str(collection.root) and not is_asked and _is_many(len(plan.pruned), len(known)):
        raise MassRemovalError(
            f"This run would prune {len(plan.pruned):,} of {len(known):,} records. Secrets are not "
            f"stored, so they may be another collection's whose address is also {collection.root}. "
            "If this is meant, give --allow-mass-removal."
        )
    others = known.keys() - ids - {record.id for record in collection.left_out} - set(plan.pruned)
    said = collection.records_for({name: known[name] for name in sorted(others)})
    if collection.only_catalogued:
        plan.unwanted = [r.id for r in (*collection.left_out, *filter(is_unlisted, said))]
        said = [record for record in said if not is_unlisted(record)]
    return said


def _usurps(record: Record, hidden: Source | None) -> bool:
    """Whether another manifest's canvas would take the id of one whose manifest is down."""
    own = record.image.iiif if isinstance(record.image, Source) else None
    return bool(own and hidden and hidden.iiif and own.trail[-1:] != hidden.iiif.trail[-1:])


def _is_many(lost: int, total: int) -> bool:
    return lost > USUAL_SHARE * total + USUAL_EXTRA or 0 < lost == total
