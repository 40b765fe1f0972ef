"""Records how a picture got its caption and metadata: by which columns, and from which rows.

Both are guesses that could come out otherwise on the next export, and so publish something that was
meant to stay closed. An index therefore stores them, and holds each later run to them.
"""

import hashlib
import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from tgir.text.spelling import column_key, folded

MOST_DISPUTED_VALUES = 32
"""A field for which rows give more other values than this passes no access rule."""

Fields = Mapping[str, str | Sequence[str]]
"""A row's metadata, with one value or several for each field's name."""

Disputes = Mapping[str, Sequence[str] | None]
"""The fields of a record on which the rows that may mean its file do not agree.

Each has the values that those rows give besides the record's own, or None if one of them gives
none. An access rule opens the record only if these values pass too, and never on None.
"""


def digest_of(value: object) -> str:
    """Return a short hash by which a JSON value can be known again without being kept."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


@dataclass(frozen=True)
class TableColumns:
    """The columns that were chosen in one table, such as a CSV file or a sheet."""

    header: Sequence[str]
    """The names of all the table's columns, in order."""
    roles: Mapping[str, Sequence[str]]
    """The columns for each role, and those that are a "key" or are "skipped"."""

    def header_similarity(self, header: Iterable[str]) -> float:
        """Return the Jaccard similarity of this table's column names and another's."""
        ours, theirs = set(map(column_key, self.header)), set(map(column_key, header))
        return len(ours & theirs) / max(len(ours | theirs), 1)

    def could_be(self, other: "TableColumns") -> bool:
        """Tell whether the other table has the file and caption columns of this one."""
        needed = [*self.roles.get("file", ()), *self.roles.get("title", ())]
        return set(map(column_key, needed)) <= set(map(column_key, other.header))


@dataclass(frozen=True)
class ChosenColumns:
    """The columns that an index remembers having chosen in one folder's catalogue.

    `Index.chosen_columns` returns one. Pass it to `read_collection` as `remembered`, so that the
    catalogue is read by the same columns as before.
    """

    tables: Sequence[TableColumns] = ()
    """The header and the chosen columns of each table, such as a CSV file or a sheet."""
    captions: frozenset[str] = field(default=frozenset(), repr=False)
    """A sample of the captions of an index from before format 4, which stored no choice.

    The column that holds these captions is then taken to be the one that was chosen.
    """
    fields: frozenset[str] = field(default=frozenset(), repr=False)
    """The case-folded names of the metadata fields that the records of that sample have."""

    def nearest(self, header: Sequence[str]) -> TableColumns | None:
        """Find the stored table that is most like a new one.

        Args:
            header: The names of the new table's columns.

        Returns:
            Its header and its chosen columns, or None if no table is stored.
        """
        return max(self.tables, key=lambda table: table.header_similarity(header), default=None)

    def for_table(self, header: Sequence[str]) -> Mapping[str, Sequence[str]]:
        """Look up the columns that were chosen in the stored table that is most like a new one.

        Args:
            header: The names of the new table's columns.

        Returns:
            The columns for each role and for "skipped", or nothing if no table is stored.
        """
        return nearest.roles if (nearest := self.nearest(header)) else {}

    def misses_a_join(self, headers: Sequence[Sequence[str]]) -> bool:
        """Tell whether a stored table that was joined to others is not among the new ones.

        Args:
            headers: The names of the columns of each new table.

        Returns:
            True if one has gone. A table whose key only served its own children does not count.
        """
        present = list(map(self.nearest, headers))
        absent = (table.roles for table in self.tables if table not in present)
        return any(r.get("key") and not (r.get("parent") and r.get("file")) for r in absent)

    def to_json(self) -> str:
        """Return the tables as the JSON text that an index stores."""
        return json.dumps([{"header": t.header, "roles": t.roles} for t in self.tables])

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read the tables back from an index.

        Args:
            text: What `to_json` returned.

        Returns:
            The stored choice, with no sample of captions.

        Raises:
            ValueError: The text is not JSON.
            TypeError: The JSON has the wrong shape.
        """
        return cls([TableColumns(**table) for table in json.loads(text)])


@dataclass(frozen=True, eq=False)
class CatalogueReading:
    """One reading of a catalogue, which all the records that came from it share."""

    tables: Sequence[TableColumns]
    """The columns that were chosen in each of the catalogue's tables."""
    unnamed_roles: frozenset[str]
    """The roles for which the user named no column."""
    unlisted: Literal["strip", "keep", "remove"] = "strip"
    """What becomes of a record that has no row."""
    guided_by: ChosenColumns = ChosenColumns()
    """The remembered columns that this reading was given, which may be none."""

    def is_settled(self, stored: ChosenColumns) -> bool:
        """Tell whether reading the catalogue again by the `stored` columns would change nothing."""
        is_guess = bool(stored.captions) and bool({"title", "description"} & self.unnamed_roles)
        return stored == self.guided_by or (self.follows(stored) and not is_guess)

    def follows(self, stored: ChosenColumns) -> bool:
        """Tell whether each column that the user did not name is the one that was stored."""
        if stored == self.guided_by or not stored.tables:
            return True
        has_keys = "key" in self.unnamed_roles and any(t.roles.get("key") for t in self.tables)
        if has_keys and stored.misses_a_join([table.header for table in self.tables]):
            return False
        return all(
            list(map(column_key, table.roles.get(role, ()))) == list(map(column_key, columns))
            for table in self.tables
            for role, columns in stored.for_table(table.header).items()
            if role in self.unnamed_roles
        )

    def replacing(self, stored: ChosenColumns) -> ChosenColumns:
        """Return what the index should remember once this reading has been applied."""
        # A folder may have several partial catalogues, which take turns.
        is_partial = self.unlisted == "keep" or not self.tables
        others = [
            old for old in stored.tables if is_partial and not any(map(old.could_be, self.tables))
        ]
        return ChosenColumns([*self.tables, *others])


@dataclass(frozen=True, slots=True)
class RowFit:
    """Which row a file took, and how closely that row names it."""

    names: Sequence[str]
    """The digests of the row's file cell. Several rows may fit equally well."""
    distance: tuple[int, ...]
    """The ways in which the name is inexact, gravest first. The lesser tuple is the closer fit."""
    other_names: Sequence[str] = ()
    """The digests of the file cells of rows that also reach the file, but fit it less well."""
    is_borrowed: bool = field(default=False, compare=False)
    """Whether the row names another file, or a whole of which this is a side, scan or page."""
    levels: int = 0
    """How many levels of parents the row has inherited from."""
    is_orphan: bool = field(default=False, compare=False)
    """Whether the row names a parent, at any level, that is not in the catalogue."""

    def to_json(self) -> str:
        """Return the fit as the JSON text that an index stores, which omits the two flags."""
        parts = [self.names, self.distance, self.other_names, self.levels]
        return json.dumps(parts if self.levels else parts[:-1], separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read what `to_json` wrote. Garbled text raises ValueError or TypeError."""
        names, distance, other_names, *levels = json.loads(text)
        return cls(tuple(names), tuple(map(int, distance)), tuple(other_names), levels=sum(levels))


@dataclass(frozen=True, slots=True)
class CatalogueEntry:
    """Where a record's caption and metadata came from."""

    reading: CatalogueReading
    """The reading of the catalogue that gave the record."""
    fit: RowFit | None = None
    """How the record's row names its file. A file without a row, or a IIIF canvas, has None."""
    rows: Sequence[Fields] = ()
    """The fields of the rows that may mean its file. Rows with one name come as `common_fields`."""
    has_several_rows: bool = False
    has_lost_parent: bool = False
    """Whether a parent that its row once had has gone, and with it perhaps a closed status."""


def column_names(names: str | Sequence[str]) -> list[str]:
    """Return the names that a caller gave for columns as a list, without empty ones."""
    return list(filter(None, [names] if isinstance(names, str) else names))


def values_of(cell: Any) -> Sequence[str]:
    """Return the values in a cell, which holds one or a list."""
    return cell if isinstance(cell, list | tuple) else [cell]


def common_fields(rows: Sequence[Fields]) -> Fields:
    """Return the fields that all of these rows have, each with the values of them all."""
    if len(rows) == 1:
        return rows[0]
    shared = [name for name in rows[0] if all(name in row for row in rows)]
    return {n: list(dict.fromkeys(v for row in rows for v in values_of(row[n]))) for n in shared}


def disputes_over(metadata: Mapping[str, Any], rows: Sequence[Fields]) -> Disputes:
    """Find the fields of a record for which some of these rows give another value, or none."""
    said = [{folded(name): cell for name, cell in row.items()} for row in rows]
    disputes: dict[str, Sequence[str] | None] = {}
    for name, own in metadata.items():
        cells = [row.get(folded(name)) for row in said]
        held = {folded(str(value)) for value in values_of(own)}
        others = (v for cell in cells if cell for v in values_of(cell) if folded(v) not in held)
        found = list(itertools.islice(others, MOST_DISPUTED_VALUES + 1))
        if not all(cells) or len(found) > MOST_DISPUTED_VALUES:
            disputes[name] = None
        elif found:
            disputes[name] = sorted(set(found))
    return disputes
