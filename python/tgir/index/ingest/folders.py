"""Comparing a collection with its stored records: which have gone, and which would be doubled."""

from collections.abc import Container, Iterable, Mapping

from tgir.errors import InputError
from tgir.sources.collection import Collection
from tgir.sources.kinds import kind_of
from tgir.sources.listing import name_of
from tgir.sources.record import Record
from tgir.sources.remote.address import path_inside
from tgir.sources.source import Source
from tgir.store import Reader

Absent = dict[str, Source]
"""The source of each stored record that a collection lacks, by id."""


def absent_from(collection: Collection, known: Mapping[str, Source]) -> Absent:
    """Return the stored records whose pictures a collection no longer lists, under any id.

    Args:
        collection: What was read of a folder.
        known: The sources of all the records that the index has from that folder, by id.
    """
    listed = [*collection, *collection.left_out]
    # A file whose accents were composed by a copy has another path, but keeps its id.
    unnamed = {name: known[name] for name in sorted(known.keys() - {r.id for r in listed})}
    present = {(record.file, record.page) for record in listed} if unnamed else set()
    return {name: s for name, s in unnamed.items() if (s.file, s.page) not in present}


def surely_gone(collection: Collection, absent: Absent, failed: Container[str] = ()) -> list[str]:
    """Return the ids of the absent records that pruning may remove.

    A record stays if it lay in a part that could not be read, if its disk may be unmounted, or if
    it is a page of a file that is still listed and is among the `failed` ids.
    """
    if not absent:
        return []
    listed = {file for record in (*collection, *collection.left_out) if (file := record.file)}
    damaged = {record.file for record in collection if record.id in failed}
    files = {file for source in absent.values() if (file := source.file)}
    unmounted = kind_of(collection.root).maybe_unmounted(files - listed, listed)
    return [
        name
        for name, source in absent.items()
        if not (collection.may_hide(source) or source.file in damaged or source.file in unmounted)
    ]


def require_no_doubles(reader: Reader, collection: Collection, new: Iterable[Record]) -> None:
    """Raise InputError if some of a collection's `new` records are indexed under other ids.

    That happens with another prefix, or with a parent or child of an indexed folder. The first
    records would then keep their access values for ever, as no run would name them.
    """
    ours, new_files = collection.root, {(record.file, record.page): record.id for record in new}
    given = {record.id for record in (*collection, *collection.left_out)}
    for root in reader.roots():
        if path_inside(root, ours) is None and path_inside(ours, root) is None:
            continue
        for name, source in reader.sources_under(root).items():
            double = None if name in given else new_files.get((source.file, source.page))
            # An id without the file's name in it was chosen by a program, which may want both.
            if double and name_of(source.path) in name:
                raise InputError(
                    f"{source.file} is indexed as {name!r}, and this run would add it again as "
                    f"{double!r}. Give the folder and --prefix that make the same ids as before, "
                    "or remove the first records."
                )
