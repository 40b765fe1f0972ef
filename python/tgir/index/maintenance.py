"""Changing records by id, and finding and mending damage."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace

from tgir.catalogue.matching.names import split_page
from tgir.errors import ImageError, InputError
from tgir.index.ingest.indexer import Indexer
from tgir.index.ingest.wording import afresh, reworded
from tgir.index.results import Verification
from tgir.pictures.images import ImageSource
from tgir.search.gallery.cache import GalleryCache
from tgir.sources.kinds import kind_of
from tgir.sources.listing import name_of
from tgir.sources.record import Record
from tgir.sources.remote.address import Place, path_inside
from tgir.store import Store, StoredRecord, Writer
from tgir.store.reader import EVERY_PAGE
from tgir.text.spelling import counted, id_spelling

# `refit` fits afresh once this share of the rows that were last fitted has been added or removed.
MOST_DRIFT = 0.25


def remove(store: Store, names: Sequence[str], missing_ok: bool, erase: bool) -> int:
    """Remove records by name, with all the pages of each file, and return how many there were.

    An id that failed can be withdrawn too, and one that is withdrawn can still be erased.
    """
    with store.editing() as writer:
        failed = {name for name, _ in writer.failures()}
        failed_pages: dict[str, list[str]] = defaultdict(list)
        for name in failed:
            failed_pages[split_page(name)[0]].append(name)

        ids, markers = list[str](), list[str]()
        for given in names:
            name, is_whole_file = _meant(writer, given, failed)
            pages = [*_later_pages(writer, name), *failed_pages[name]] if is_whole_file else []
            if writer.key_of(name) or name in failed or pages:
                ids += [name, *pages]
                markers += [name + EVERY_PAGE] if is_whole_file else []
            elif not (missing_ok or (erase and writer.withdrawn([name]))):
                writer.require_key(given)
        found = writer.records_by_id(ids)
        writer.remove(ids, withdrawing=[*ids, *markers])
        if erase:
            writer.erase(store.derived)
    return len(found)


def _meant(writer: Writer, given: str, failed: Container[str]) -> tuple[str, bool]:
    """Return the id that a caller's name stands for, and whether it means the file's pages too."""
    if key := writer.find_key(given):
        return writer.require_id(key), True
    name = given if given in failed else id_spelling(given)
    file, page = split_page(name)
    if page == 1 and name not in failed:
        return file, False
    return name, True


def _later_pages(writer: Writer, file_id: str) -> list[str]:
    """Return the ids of the other pages of a file, but none that a program has merely spelt so."""
    first = writer.record(file_id)
    return [
        name
        for name, source in writer.pages_named_after(file_id).items()
        if split_page(name)[0] == file_id
        and source.file
        and (source.file == first.source.file if first else file_id.endswith(name_of(source.path)))
    ]


def repoint(writer: Writer, old: Place, new: Place) -> None:
    """Record that the originals under `old` are now under `new`.

    Files may move between disks and object stores, and a IIIF collection to another address.
    """
    if reason := kind_of(new).why_unusable(new):
        raise InputError(f"{reason}. Name the originals' new place.")
    if kind_of(old).has_files != kind_of(new).has_files:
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
    """Give a stored record the wording and boxes of `wanted`, and `image` if there is one.

    The wording is stored before the picture is read, so that a missing original cannot keep a
    record open. Only a call that could never succeed, and brings no metadata, changes nothing.
    """
    after = reworded(wanted, replace(stored, deferred=False), indexer.recipe)
    is_due, from_regions = after.deferred and not defer, indexer.recipe.recaptions_from_regions
    has_boxes = wanted.frame is not None or wanted.prints is not None
    needs_picture = image is not None or has_boxes or (is_due and not from_regions)
    is_stored_first = wanted.metadata is not None or (image is None and stored.source.file)
    if is_stored_first or not needs_picture:
        writer.amend([replace(after, deferred=after.deferred or stored.deferred)])
    if not needs_picture:
        indexer.catch_up(writer, [stored.id] if is_due else [])
        return

    def store_wording(writer: Writer, ids: Sequence[str]) -> None:
        if not is_stored_first and (now := writer.record(stored.id)):
            writer.amend([reworded(wanted, now, indexer.recipe)])

    try:
        if image is None:
            record = replace(wanted, image=stored.original(), page=stored.source.page)
        else:
            record = replace(wanted, image=image)
        for failure in indexer.index(writer, [record], defer, store_wording=store_wording).failed:
            raise ImageError(failure.reason)
    except ImageError as error:
        if is_stored_first:
            error.args = (f"{error} Its caption and metadata have been stored.",)
        raise


def verify(store: Store, indexer: Indexer, galleries: GalleryCache, repair: bool) -> Verification:
    """Check the index, and mend its lookups and derived data. With `repair`, mend vectors too."""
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
            pictures = counted(report.updated, "picture")
            mended.append(f"Made the vectors of {pictures} again.")
        found = store.audit(progress)
        if report.failed:
            found.faults.append(
                f"{counted(len(report.failed), 'original')} cannot be read. Add each picture "
                f"again, or remove its record. The first: {report.failed[0].reason}"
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
