"""Guesses which of a table's columns name the files, from how many files their values name."""

from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from tgir.catalogue.table import Entry, Table
from tgir.pictures.suffixes import SUFFIXES
from tgir.text import headers
from tgir.text.headers import LOOSE, USUAL

_IDENTIFIER, _UNKNOWN = LOOSE + 1, LOOSE + 2


def name_rank(column: str) -> int | None:
    """Rank how surely a column's name means files, from 0. An identifier ranks after all others."""
    if (rank := headers.fit(column, "file")) is not None:
        return rank
    return _IDENTIFIER if headers.fit(column, "identifier") == USUAL else None


def are_file_names(values: Sequence[str]) -> bool:
    """Tell whether any of the first few values has a picture's suffix in it."""
    return any(suffix in value.lower() for value in values[:9] for suffix in SUFFIXES)


def likeliest_file_columns(
    table: Table, columns: Sequence[str], names_a_file: Callable[[str], bool]
) -> list[str]:
    """Return the column whose values name the most files, or several if they tie, or none.

    A column's name decides between close contenders, or alone if no value names a file. A sample of
    the rows is tried first, and all of them only if it names too few files.
    """
    ranks = {c: _UNKNOWN if (rank := name_rank(c)) is None else rank for c in columns}
    for sample in (table.sample, table.entries):
        values = {c: {value for entry in sample for value in entry.values(c)} for c in columns}
        naming = {c: list(filter(names_a_file, values[c])) for c in columns}
        most = max(map(len, naming.values()), default=0)
        if 2 * most >= len(sample) or len(sample) == len(table.entries):
            break

    def doubt(column: str) -> tuple[bool, bool, bool, int]:
        """List the reasons against a column, the gravest first, so that the least wins."""
        # Row numbers may name any number of files by chance.
        is_chance = ranks[column] > LOOSE and all(map(str.isdecimal, naming[column]))
        is_chance = is_chance and any(
            are_file_names(naming[c]) or (naming[c] and ranks[c] <= LOOSE) for c in columns
        )
        is_sparse = 2 * len(naming[column]) < most if most else not values[column]
        return is_chance, is_sparse, not are_file_names(naming[column]), ranks[column]

    candidates = [c for c in columns if (naming[c] if most else ranks[c] != _UNKNOWN)]
    least = min(map(doubt, candidates), default=None)
    best = [column for column in candidates if doubt(column) == least]
    best = [c for c in best if len(naming[c]) == max(len(naming[rival]) for rival in best)]
    # Columns that name the same items in each row, such as a master and its JPEG, are no tie.
    are_alike = most and all(len(_items(entry, best)) <= 1 for entry in sample)
    return best[:1] if are_alike else best


def standby_file_columns(
    table: Table, first: str, columns: Sequence[str], names_a_file: Callable[[str], bool]
) -> list[str]:
    """Return the columns that name files in the rows where the `first` one is empty.

    AtoM, for one, has a column for a file's path and another for its address.
    """
    lacking = [entry for entry in table.entries if first not in entry.cells]
    ranks = {c: rank for c in columns if c != first and (rank := name_rank(c)) is not None}
    return [
        column
        for column in sorted(ranks, key=ranks.__getitem__)
        if any(
            not value.isdecimal() and names_a_file(value)
            for entry in lacking
            for value in entry.values(column)
        )
    ]


def _items(entry: Entry, columns: Sequence[str]) -> set[tuple[str, ...]]:
    return {tuple(PurePosixPath(v).stem for v in entry.values(c)) for c in columns} - {()}
