"""A table of cells, which is what the reader of every format makes of its file."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import BinaryIO, NamedTuple, Self

from tgir.catalogue.choices import values_of
from tgir.catalogue.paths import NamedPath
from tgir.catalogue.roles import Roles, Samples
from tgir.text.markup import without_markup
from tgir.text.spelling import folded

SAMPLED_ROWS = 2000

_EXCELS_CONTROL = re.compile("_x00([01][0-9A-F])_")


class CatalogueFile(NamedTuple):
    """One file of a catalogue."""

    path: NamedPath
    """The file's path, whose suffix gives the format, and by which messages name it."""
    open: Callable[[], BinaryIO]


@dataclass(slots=True, eq=False)
class Entry:
    """One line of a table, which describes a picture or something that pictures belong to."""

    line: int
    origin: str
    """The file or sheet that it came from."""
    cells: dict[str, str | list[str]]
    """The line's filled cells, by column. A list is never changed, so entries share them."""
    identifiers: tuple[tuple[str, str], ...] = ()
    """Each column and value by which an XML record may name its file."""

    def values(self, *columns: str) -> list[str]:
        """Return its values in these columns, in their order."""
        return [v for name in columns if name in self.cells for v in values_of(self.cells[name])]


@dataclass(eq=False)
class Table:
    """A CSV file, a sheet, or the records of a JSON or XML file."""

    path: NamedPath
    roles: Roles = field(default_factory=dict)
    """The roles that the format itself fixes. Any others are proposed from the columns."""
    own: frozenset[str] = frozenset()
    """The columns that the format says a child does not inherit."""
    sheet: str = ""
    entries: list[Entry] = field(default_factory=list)
    spellings: dict[str, str] = field(default_factory=dict)
    """The name of each column by its case-folded form, in the table's order."""
    nameless: set[str] = field(default_factory=set)
    """The columns with no header, which are called "column 3" or the like and get no role."""

    @classmethod
    def of_grid(
        cls,
        path: NamedPath,
        header: Sequence[str],
        body: Iterable[tuple[int, Mapping[int, str]]],
        sheet: str = "",
    ) -> Self:
        """Make a table from a header, and the number and the cells of each line below it.

        Columns that share a name become one with several values. A line that repeats the header,
        as on a printed page, is dropped.
        """
        table = cls(path, sheet=sheet)
        names = [table.column(name or f"column {at + 1}") for at, name in enumerate(header)]
        table.nameless = {name for name, given in zip(names, header, strict=True) if not given}
        origin = str(table)
        for line, texts in body:
            if any(text and text != header[at] for at, text in texts.items()):
                cells: dict[str, list[str]] = {}
                for at in sorted(texts):
                    cells.setdefault(names[at], []).append(texts[at])
                table.add(line, cells, origin)
        return table

    def __str__(self) -> str:
        return f"{self.path}, sheet {self.sheet!r}" if self.sheet else str(self.path)

    @property
    def header(self) -> list[str]:
        """The names of the columns that have one."""
        return [name for name in self.spellings.values() if name not in self.nameless]

    @property
    def is_standard(self) -> bool:
        """Whether its format fixes what the columns mean, as MODS does and CSV does not."""
        return "title" in self.roles

    def column(self, name: str) -> str:
        """Return the table's spelling of a column's name, adding the column if it is new."""
        return self.spellings.setdefault(_folded_name(name), name)

    def add(self, line: int, cells: Mapping[str, Iterable[str]], origin: str = "") -> None:
        """Add an entry with these values for each column, unless they are all empty."""
        kept: dict[str, str | list[str]] = {}
        for given, values in cells.items():
            name = self.column(given)
            if texts := [*values_of(kept.get(name, [])), *filter(None, map(_tidy, values))]:
                kept[name] = as_cell(texts)
        if kept:
            self.entries.append(Entry(line, origin or str(self), kept))

    def values(self, column: str) -> Iterator[str]:
        """Yield all the values in a column."""
        return (value for entry in self.entries for value in entry.values(column))

    @cached_property
    def sample(self) -> list[Entry]:
        """A few thousand entries from all over the table, which must be complete by now."""
        return self.entries[:: len(self.entries) // SAMPLED_ROWS + 1]

    @cached_property
    def samples(self) -> Samples:
        """The values of each named column in the `sample`."""
        found: dict[str, list[str]] = {name: [] for name in self.header}
        for entry in self.sample:
            for name in entry.cells.keys() & found.keys():
                found[name] += entry.values(name)
        return found


def as_cell(values: list[str]) -> str | list[str]:
    """Return values as a record holds them: alone if there is one, and otherwise as a list."""
    return values[0] if len(values) == 1 else _shared_list(*values)


@lru_cache(1 << 12)
def _shared_list(*values: str) -> list[str]:
    """Return a list with no spare room, and the same one for values that recur."""
    return list(values)


def stacked(tables: Iterable[Table]) -> list[Table]:
    """Merge the tables that have the same columns, and spell each column alike in all of them."""
    spellings: dict[str, str] = {}
    stacks: dict[object, Table] = {}
    for table in tables:
        if any(spellings.setdefault(k, name) != name for k, name in table.spellings.items()):
            respelt = {name: spellings.setdefault(k, name) for k, name in table.spellings.items()}
            table.spellings = {key: spellings[key] for key in table.spellings}
            for entry in table.entries:
                entry.cells = {respelt[name]: cell for name, cell in entry.cells.items()}
        kind = repr(table.roles), table.is_standard or frozenset(table.header)
        if (stack := stacks.setdefault(kind, table)) is not table:
            stack.entries += table.entries
            stack.spellings |= table.spellings
            stack.nameless |= table.nameless
    return list(stacks.values())


_folded_name = lru_cache(1 << 12)(folded)


@lru_cache(1 << 14)  # A value that recurs is then also held in memory only once.
def _tidy(value: str) -> str:
    """Return a cell's text as its reader saw it, trimmed and in NFC.

    Excel spells control characters like `_x000B_`, and its exports keep that. Databases write NULL
    for an empty cell, and AtoM also for an empty term between bars.
    """
    if "_x00" in value:
        value = _EXCELS_CONTROL.sub(_control, value)
    if "NULL" in value:
        value = "|".join(term for term in value.split("|") if term != "NULL")
    if "<" in value or "&" in value:
        value = without_markup(value)
    return unicodedata.normalize("NFC", value.rstrip("\0").strip())


def _control(found: re.Match[str]) -> str:
    return {"0D": "", "0A": "\n", "0B": "\n"}.get(found[1], " ")
