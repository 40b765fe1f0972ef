"""Makes a catalogue's rows, each with a file name, a caption and metadata, from its tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import PurePosixPath

from tgir.catalogue.choices import Fields, values_of
from tgir.catalogue.columns import covers
from tgir.catalogue.inheritance import Inheritance
from tgir.catalogue.table import Entry
from tgir.catalogue.table_choice import TableChoice


@dataclass(frozen=True, slots=True)
class Row:
    """What a catalogue says of one file."""

    line: int
    """The row's line in the catalogue, from 1. In a JSON file, it is the entry's number."""
    image: str
    """The file's name as the catalogue spells it, which may be empty or list several files."""
    caption: str
    """The row's titles, one to a line, or failing those its description."""
    metadata: dict[str, str | list[str]]
    """The values of every other column that is neither empty nor skipped, by the column's name."""
    identifiers: tuple[tuple[str, str], ...] = ()
    """Each column and value by which an XML record may name its file."""
    origin: str = ""
    """The file or sheet that the row is in."""
    conditions: Mapping[str, Sequence[str]] | None = None
    """What its parents say of access where it says otherwise. A view must pass these too."""
    levels: int = 0
    """How many levels of parents it has inherited from."""
    is_parent: bool = False
    is_orphan: bool = False
    """Whether a parent of the row is missing from the catalogue."""

    @property
    def fields_for_access(self) -> Fields:
        """The row's metadata, together with its parents' conditions of access."""
        if not self.conditions:
            return self.metadata
        return {
            name: [*values_of(cell), *self.conditions.get(name, ())]
            for name, cell in self.metadata.items()
        }


def set_identifiers_aside(table: TableChoice) -> None:
    """Move the identifiers of XML records out of their cells, which inheritance will enlarge."""
    files = table.roles["file"]
    moved = {c for c in files if table.is_private(c) and c not in table.roles["key"]}
    pair = lru_cache(1 << 12)(lambda column, value: (column, value))  # Recurring ones are shared.
    for entry in table.table.entries if _has_identifiers(table) else ():
        own = tuple(pair(c, v) for c in files for v in entry.values(c))
        entry.identifiers = own or entry.identifiers
        entry.cells = {column: cell for column, cell in entry.cells.items() if column not in moved}


def _has_identifiers(table: TableChoice) -> bool:
    return table.table.is_standard and len(table.roles["file"]) > 1


def rows_of(
    table: TableChoice, targets: Sequence[TableChoice], inheritance: Inheritance
) -> Iterator[Row]:
    """Yield the rows of a table whose entries are complete, using those up.

    Args:
        table: The table, with its roles settled.
        targets: The tables from which its entries have inherited cells.
        inheritance: What became known as they did.
    """
    titles, descriptions, skipped = (
        list(dict.fromkeys(column for each in (table, *targets) for column in each.roles[role]))
        for role in ("title", "description", "skipped")
    )
    files = table.roles["file"]
    has_identifiers = _has_identifiers(table)

    @cache
    def is_field(column: str) -> bool:
        if column in titles or (column in files[:1] and not has_identifiers):
            return False
        is_private = any(each.is_private(column) for each in (table, *targets))
        return not (is_private or any(covers(name, column) for name in skipped))

    for entry in table.table.entries:
        is_parent = entry in inheritance.parents
        first = [value for _, value in entry.identifiers[:1]]
        names = first or next(filter(None, map(entry.values, files)), [])
        if entry in inheritance.joined or (is_parent and not names):
            continue
        caption = _title(entry.values(*titles), names) or _description(entry, descriptions, titles)
        for column in [column for column in entry.cells if not is_field(column)]:
            del entry.cells[column]
        for name in names or [""]:
            yield Row(
                entry.line,
                name,
                caption,
                entry.cells,
                identifiers=entry.identifiers,
                origin=entry.origin,
                conditions=inheritance.conditions.get(entry),
                levels=inheritance.levels.get(entry, 0),
                is_parent=is_parent,
                is_orphan=entry in inheritance.orphans,
            )


def _title(titles: list[str], files: Sequence[str]) -> str:
    """Join a row's titles. Importers make up one from the file's name, which yields to others."""
    if len(titles) > 1:
        paths = [PurePosixPath(name.replace("\\", "/")) for name in files]
        made_up = {text for path in paths for text in (path.name, path.stem)}
        titles = [title for title in titles if title not in made_up] or titles
    return "\n".join(dict.fromkeys(titles))


def _description(entry: Entry, columns: Sequence[str], titles: Sequence[str]) -> str:
    """Return an entry's first description. In a table with no titles, it is then no field."""
    column = next((column for column in columns if column in entry.cells), None)
    if column is None:
        return ""
    cell = entry.cells[column] if titles else entry.cells.pop(column)
    return "\n".join(values_of(cell))
