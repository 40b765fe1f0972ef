"""Changing records by id, and finding and mending damage."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tgir.errors import ImageError, InputError
from tgir.index.ingest.indexer import Indexer
from tgir.index.ingest.wording import afresh, reworded
from tgir.index.results import Verification
from tgir.io.images import ImageSource
from tgir.io.record import Record
from tgir.io.remote.address import Address, Place, path_inside
from tgir.io.spelling import id_spelling
from tgir.search.gallery.cache import GalleryCache
from tgir.store import Store, StoredRecord, Writer

# `refit` fits afresh once this share of the rows that were last fitted has been added or removed.
MOST_DRIFT = 0.25


def remove(store: Store, names: Sequence[str], missing_ok: bool, erase: bool) -> int:
    """An id that failed can be withdrawn too, and one that is withdrawn can still be erased."""
    with store.writing() as writer:
        spelt = [id_spelling(str(name)) for name in names]
        failed = {name for name, _ in writer.failures()}.intersection([*map(str, names), *spelt])
        known = failed.union(writer.withdrawn([*map(str, names), *spelt]) if erase else ())
        keys = [
            (writer.find_key if missing_ok or {str(name), ours} & known else writer.require_key)(
                name
            )
            for name, ours in zip(names, spelt, strict=True)
        ]
        found = writer.ids_of(filter(None, keys))
        writer.remove([*found, *failed], withdraw=True)
        if erase:
            writer.erase(store.derived)
    return len(found)


def repoint(writer: Writer, old: Place, new: Place) -> None:
    """Files may move between disks and object stores, and a IIIF collection to another address."""
    if isinstance(new, Path) and not new.is_dir():
        raise InputError(f"{new} is not a folder. Name the originals' new place.")
    if len({isinstance(place, Address) and place.is_web for place in (old, new)}) > 1:
        raise InputError("Canvases and files have different ids. Index the new place afresh.")
    roots = writer.roots()
    inner = {root: path for root in roots if (path := path_inside(root, old)) is not None}
    if not inner and all(path_inside(root, new) is None for root in roots):
        raise InputError(
            f"No original was indexed from {old}. "
            f"The index's folders are: {', '.join(map(str, roots)) or 'none'}."
        )
    writer.repoint({root: new / path if path else new for root, path in inner.items()})


def update(
    indexer: Indexer,
    writer: Writer,
    stored: StoredRecord,
    wanted: Record,
    image: ImageSource | None,
    defer: bool,
) -> None:
    """It fails as a whole only where it cannot be right as called, and no metadata is at stake."""
    after = reworded(wanted, replace(stored, deferred=False), indexer.recipe)
    needs_picture = image is not None or wanted.frame is not None or (after.deferred and not defer)
    is_stored_first = wanted.metadata is not None or (image is None and stored.source.file)
    if is_stored_first or not needs_picture:
        writer.amend([replace(after, deferred=after.deferred or stored.deferred)])
    if not needs_picture:
        return
    try:
        if image is None:
            record = replace(wanted, image=stored.original(), page=stored.source.page)
        else:
            record = replace(wanted, image=image)
        for failure in indexer.index(writer, [record], defer).failed:
            raise ImageError(failure.reason)
    except ImageError as error:
        if is_stored_first:
            error.args = (f"{error} Its caption and metadata have been stored.",)
        raise


def verify(store: Store, indexer: Indexer, galleries: GalleryCache, repair: bool) -> Verification:
    """Derived data and lookups are always mended. Vectors are, with `repair`."""
    progress, mended = indexer.library.progress, []
    found = store.audit(progress)
    if found.has_bad_lookups:
        with store.writing() as writer:
            writer.rebuild_lookups()
        if not (found := store.audit(progress)).has_bad_lookups:
            mended.append("Rebuilt the keywords, filters and database indexes.")
    if repair and (lost := sorted(set(found.without_vectors) - set(found.garbled))):
        with store.writing() as writer:
            writer.amend([afresh(record) for record in map(writer.record, lost) if record])
            report = indexer.describe_again(writer, lost)
        if report.updated:
            mended.append(f"Described {report.updated:,} pictures again from their originals.")
        found = store.audit(progress)
        if report.failed:
            found.faults.append(
                f"{len(report.failed):,} originals cannot be read. Add those pictures again, or "
                f"remove their records. The first: {report.failed[0].reason}"
            )
    if found.has_bad_lookups:
        found.faults.append("The database is damaged beyond repair. Restore a backup.")

    if spoilt := store.derived.damaged():
        store.derived.delete(spoilt)
        galleries.forget()
    if not found.faults:
        galleries.refit(MOST_DRIFT)
    if spoilt and store.derived.damaged():
        found.faults.append(f"{store.folder / 'derived'} is damaged and read-only. Delete it.")
    elif spoilt:
        mended.append("Replaced damaged files of the whitening, codes or graph.")
    damaged = sorted({*found.without_vectors, *found.garbled})
    return Verification(found.records, mended, found.faults, damaged)
