"""Stacks and joins a catalogue's tables, settles their roles, and makes rows of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tgir.catalogue.choices import TableColumns
from tgir.catalogue.columns import ColumnChooser
from tgir.catalogue.inheritance import Inheritance
from tgir.catalogue.links import Link, find_links
from tgir.catalogue.roles import ROLES
from tgir.catalogue.rows import Row, rows_of, set_identifiers_aside
from tgir.catalogue.table import Table, stacked
from tgir.catalogue.table_choice import TableChoice, begin_choices
from tgir.errors import InputError

MOST_TABLES = 100
"""The most tables with different columns, as each is compared with all the others."""


@dataclass(frozen=True)
class Catalogue:
    """The result of reading a catalogue."""

    rows: list[Row]
    """Every row that is not empty, in the order of the files."""
    notes: list[str]
    """Sentences for the user, on which columns were chosen and what was left out."""
    tables: list[TableColumns]
    """The columns that were chosen in each table, for an index to remember."""


def assemble(tables: Iterable[Table], chooser: ColumnChooser) -> Catalogue:
    """Make one catalogue of all these tables, using up their entries.

    Raises:
        InputError: A column cannot be chosen, or a row is its own ancestor.
    """
    if len(stacks := stacked(tables)) > MOST_TABLES:
        raise InputError(
            f"The catalogue has over {MOST_TABLES} tables with different columns. "
            "Export it as fewer files."
        )
    choices = begin_choices(chooser, stacks)
    mains, links = find_links(choices)
    targets = {table: _reached(table, links) for table in choices}
    mains = _without_stray_sheets(mains, targets, chooser)
    used = [t for t in choices if t in mains or any(t in targets[main] for main in mains)]
    for table in used:
        related = [other for other in used if other in targets[table] or table in targets[other]]
        table.finish(related, is_partner=table not in mains)
    for main in mains:
        _require_captions(main, targets[main], is_alone=len(used) == 1)

    for table in used:
        set_identifiers_aside(table)
    inheritance = Inheritance(links)
    for table in used:
        for entry in table.table.entries:
            inheritance.complete(table, entry)
    rows = [
        row
        for table in used
        # What is left of a table that only explains others, such as one of places, is not missed.
        if table.roles["file"] or table.roles["title"]
        for row in rows_of(table, targets[table], inheritance)
    ]
    notes = [*chooser.notes, *(note for t in used for note in _describe(t, links, len(used) > 1))]
    if orphans := [row for row in rows if row.is_orphan]:
        notes.append(
            f"Rows whose parent is not in the catalogue ({len(orphans):,}), such as line "
            f"{orphans[0].line} of {orphans[0].origin}, inherit nothing from it."
        )
    return Catalogue(rows, notes, [TableColumns(t.table.header, t.roles) for t in used])


def _reached(start: TableChoice, links: Sequence[Link]) -> list[TableChoice]:
    """Return the other tables that links lead to from one, the nearest first."""
    found = [start]
    for table in found:
        targets = dict.fromkeys(link.target for link in links if link.source is table)
        found.extend([target for target in targets if target not in found])
    return found[1:]


def _without_stray_sheets(
    mains: Sequence[TableChoice],
    targets: dict[TableChoice, list[TableChoice]],
    chooser: ColumnChooser,
) -> list[TableChoice]:
    """Leave out each sheet, such as one of instructions, that fills fewer roles than another."""
    counts = {
        main: chooser.count_roles([c for table in (main, *targets[main]) for c in table.columns])
        for main in mains
    }
    stray = [main for main in mains if main.table.sheet and counts[main] < max(counts.values())]
    chooser.notes.extend(
        f"The sheet {main.table.sheet!r} was skipped. It lacks a file or caption column, and "
        "shares none with another sheet."
        for main in stray
    )
    return [main for main in mains if main not in stray]


def _require_captions(main: TableChoice, targets: Sequence[TableChoice], is_alone: bool) -> None:
    """Raise InputError if nothing gives a table's rows captions, unless the user wants none."""
    has_captions = any(t.roles["title"] or t.roles["description"] for t in (main, *targets))
    if not (has_captions or main.wants_no_title):
        cause = "has none with a usual name"
        if main.chooser.remembered.captions:
            cause = "no longer has the column that gave its captions"
        elif not is_alone:
            cause += ", and shares no column with a table that has (see --column key=NAME)"
        raise main.error("title", cause)


def _describe(table: TableChoice, links: Sequence[Link], is_one_of_many: bool) -> Iterator[str]:
    """Yield the sentences that tell the user which roles a table's columns have."""
    header = table.table.header
    shown = {
        role: " and ".join(map(repr, columns))
        for role in ROLES
        if (columns := [c for c in table.roles[role] if c in header and not table.is_private(c)])
    }
    captions = ", or else by ".join(
        filter(None, (shown.pop(r, "") for r in ("title", "description")))
    )
    sentences = []
    if files := shown.pop("file", ""):
        sentences.append(
            f"Files are named by {files}{f', and captions by {captions}' * bool(captions)}."
        )
    elif captions:
        sentences.append(f"Captions are given by {captions}.")
    if shown:
        sentences.append(f"Roles: {'; '.join(f'{role} is {shown[role]}' for role in shown)}.")
    sentences += [
        f"Its {link.column!r} is joined to {link.key!r} in {link.target.table}."
        for link in links
        if link.source is table and link.target is not table
    ]
    if table.skipped and table.chooser.skipped is None:
        sentences.append(f"As before, it skips {' and '.join(map(repr, table.skipped))}.")
    return (f"{table.table}: {sentence}" if is_one_of_many else sentence for sentence in sentences)
