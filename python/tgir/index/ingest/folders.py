"""A folder's files against its records: which have gone, and which would double."""

import os
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from tgir.errors import InputError
from tgir.io.collection import Collection, name_in
from tgir.io.record import Record
from tgir.store import Reader

Absent = dict[str, tuple[Path, int]]
"""By id, the file and page of each record that a collection lacks."""


def absent_from(collection: Collection, known: Mapping[str, tuple[Path, int]]) -> Absent:
    """`known` holds all the records of the collection's folder."""
    there = [*collection, *collection.left_out]
    present = {(record.image, record.page) for record in there}
    # A file whose accents were composed by a copy has another path, but keeps its id.
    unnamed = known.keys() - {record.id for record in there}
    return {name: known[name] for name in sorted(unnamed) if known[name] not in present}


def surely_gone(collection: Collection, absent: Absent, failed: Container[str] = ()) -> list[str]:
    """Those that pruning may remove. `failed` holds the ids that could not be read."""
    if not absent:
        return []
    listed = {Path(str(record.image)) for record in (*collection, *collection.left_out)}
    readable = listed - {record.image for record in collection if record.id in failed}
    populated = {
        folder for parent in {f.parent for f in listed} for folder in (parent, *parent.parents)
    }

    def is_gone(file: Path) -> bool:
        if file in listed:  # it has lost a page
            return file in readable
        # A folder that is there but shows no picture may be unmounted or unreadable.
        return next(filter(os.path.lexists, file.parents)) in populated

    return [name for name, (file, _) in absent.items() if is_gone(file)]


def require_no_doubles(reader: Reader, collection: Collection, new: Iterable[Record]) -> None:
    """Another prefix, or a parent or child of an indexed folder, would index its files again.

    The first records would then keep their access values for ever, as no run would name them.
    """
    ours, new_files = collection.root, {(record.image, record.page): record.id for record in new}
    given = {record.id for record in (*collection, *collection.left_out)}
    for root in reader.roots():
        if not (root.is_relative_to(ours) or ours.is_relative_to(root)):
            continue
        for name, (file, page) in reader.sources_under(root).items():
            double = None if name in given else new_files.get((file, page))
            if double and name_in(root, file) in name:  # else a program has chosen that id
                raise InputError(
                    f"{file} is indexed as {name!r}, and this run would add it again as "
                    f"{double!r}. Give the folder and --prefix that make the same ids as before, "
                    "or remove the first records."
                )
