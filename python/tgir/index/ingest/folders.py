"""A folder's files against its records: which have gone, and which would double."""

import os
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from tgir.errors import InputError
from tgir.sources.collection import Collection
from tgir.sources.listing import name_of
from tgir.sources.record import Record
from tgir.sources.remote.address import path_inside
from tgir.sources.source import Source
from tgir.store import Reader

Absent = dict[str, Source]
"""By id, the source of each record that a collection lacks."""


def absent_from(collection: Collection, known: Mapping[str, Source]) -> Absent:
    """`known` holds all the records of the collection's folder."""
    there = [*collection, *collection.left_out]
    # A file whose accents were composed by a copy has another path, but keeps its id.
    unnamed = {name: known[name] for name in sorted(known.keys() - {r.id for r in there})}
    present = {(record.file, record.page) for record in there} if unnamed else set()
    return {name: s for name, s in unnamed.items() if (s.file, s.page) not in present}


def surely_gone(collection: Collection, absent: Absent, failed: Container[str] = ()) -> list[str]:
    """Those that pruning may remove. `failed` holds the ids that could not be read."""
    if not absent:
        return []
    listed = {record.file for record in (*collection, *collection.left_out)}
    readable = listed - {record.file for record in collection if record.id in failed}
    parents = {file.parent for file in listed if isinstance(file, Path)}
    populated = {folder for parent in parents for folder in (parent, *parent.parents)}

    def is_gone(source: Source) -> bool:
        if collection.may_hide(source):
            return False
        if (file := source.file) in listed:  # It has lost a page.
            return file in readable
        if not isinstance(file, Path):
            return True
        # A folder that is there but shows no picture may be unmounted or unreadable.
        return next(filter(os.path.lexists, file.parents)) in populated

    return [name for name, source in absent.items() if is_gone(source)]


def require_no_doubles(reader: Reader, collection: Collection, new: Iterable[Record]) -> None:
    """Another prefix, or a parent or child of an indexed folder, would index its files again.

    The first records would then keep their access values for ever, as no run would name them.
    """
    ours, new_files = collection.root, {(record.file, record.page): record.id for record in new}
    given = {record.id for record in (*collection, *collection.left_out)}
    for root in reader.roots():
        if path_inside(root, ours) is None and path_inside(ours, root) is None:
            continue
        for name, source in reader.sources_under(root).items():
            double = None if name in given else new_files.get((source.file, source.page))
            if double and name_of(source.path) in name:  # else a program has chosen that id
                raise InputError(
                    f"{source.file} is indexed as {name!r}, and this run would add it again as "
                    f"{double!r}. Give the folder and --prefix that make the same ids as before, "
                    "or remove the first records."
                )
