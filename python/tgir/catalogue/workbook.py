"""Reads a spreadsheet as its owner sees it, so that whatever is hidden stays out."""

import io

from tgir.catalogue.columns import HEADER_SEARCH_LINES, ColumnChooser
from tgir.catalogue.spreadsheets.ods import ods_sheets
from tgir.catalogue.spreadsheets.sheet import Sheet, TooLargeError
from tgir.catalogue.spreadsheets.xls import xls_sheets
from tgir.catalogue.spreadsheets.xlsx import xlsx_sheets
from tgir.catalogue.table import Table
from tgir.errors import InputError, explain

WORKBOOK_READERS = {
    ".xlsx": xlsx_sheets,
    ".xlsm": xlsx_sheets,
    ".xls": xls_sheets,
    ".ods": ods_sheets,
}


def workbook_tables(columns: ColumnChooser, content: bytes) -> list[Table]:
    """Return a table for every visible sheet that is not empty.

    A workbook that is damaged, empty or too large raises InputError.
    """
    path = columns.path
    try:
        sheets = list(WORKBOOK_READERS[path.suffix.lower()](io.BytesIO(content)))
    except TooLargeError as error:
        raise InputError(
            f"The catalogue {path} {error}, which is the limit. Save it as CSV UTF-8."
        ) from error
    except Exception as error:  # A damaged file makes the libraries raise nearly anything.
        raise InputError(
            f"Cannot read the catalogue {path}: {explain(error)}. "
            "Save it again as xlsx, with no password."
        ) from error
    columns.notes.extend(
        f"The hidden sheet {s.title!r} was skipped." for s in sheets if s.is_hidden
    )
    headed = [(*found, sheet) for sheet in sheets if (found := _header(columns, sheet))]
    if not headed:
        raise columns.empty_error()
    return [_visible_table(columns, sheet, start, header) for start, header, sheet in headed]


def _visible_table(columns: ColumnChooser, sheet: Sheet, start: int, header: list[str]) -> Table:
    """Return the rows below the header on line `start`, noting the hidden ones that are skipped.

    A hidden column is skipped too, unless the user has named it for a role.
    """
    body = {line: sheet.cells[line] for line in sorted(sheet.cells) if line > start}
    used = {at for cells in (sheet.cells[start], *body.values()) for at in cells}
    hidden = {at for at in sheet.hidden_columns & used if not columns.is_named(header[at])}
    if hidden:
        names = [header[at] or f"column {at + 1}" for at in sorted(hidden)]
        columns.seen.extend(names)
        columns.notes.append(
            f"Hidden columns of {sheet.title!r} were skipped: {', '.join(names):.500}."
        )
    if lines := sorted(sheet.hidden_rows & body.keys()):
        columns.notes.append(
            f"Hidden rows of {sheet.title!r} were skipped ({len(lines):,}), from line {lines[0]}. "
            "A filter that is left on hides rows too."
        )
    return Table.of_grid(
        columns.path,
        ["" if at in hidden else name for at, name in enumerate(header)],
        (
            (line, {at: text for at, text in cells.items() if at not in hidden})
            for line, cells in body.items()
            if line not in sheet.hidden_rows
        ),
        sheet.title,
    )


def _header(columns: ColumnChooser, sheet: Sheet) -> tuple[int, list[str]] | None:
    """Return the number of a sheet's header row and its names, or None if the sheet is empty."""
    if not (lines := sorted(sheet.cells.keys() - sheet.hidden_rows)[:HEADER_SEARCH_LINES]):
        return None
    start = max(lines, key=lambda line: columns.header_merit(list(sheet.cells[line].values())))
    width = 1 + max(max(cells) for cells in sheet.cells.values())
    return start, [sheet.cells[start].get(at, "") for at in range(width)]
