"""Reads an Excel workbook (xlsx) as its owner sees it, so that whatever is hidden stays out."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from typing import Any, BinaryIO

from tgir.catalogue.columns import HEADER_SEARCH_LINES, ColumnChooser
from tgir.catalogue.number_formats import displayed_text
from tgir.catalogue.paths import NamedPath
from tgir.catalogue.table import Table
from tgir.errors import InputError, explain

MOST_UNPACKED_BYTES, MOST_MERGED_CELLS = 1 << 30, 2_000_000
MOST_EMPTY_CELLS, EMPTY_PER_FILLED = 1_000_000, 10
LAST_COLUMN = 16_384
_CELL, _VALUE = re.compile(rb"[<:](?:c|row)[\s/>]"), re.compile(rb"</(?:\w+:)?(?:v|is)>")


@dataclass
class _Sheet:
    title: str
    cells: dict[int, dict[int, str]] = field(default_factory=dict)
    """The text of each cell that is not empty, by its row from 1 and then its column from 0."""
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)


def workbook_tables(columns: ColumnChooser, file: BinaryIO) -> list[Table]:
    """Return a table for every visible sheet that is not empty.

    A workbook that is damaged, empty or too large raises InputError.
    """
    try:
        _require_usual_size(columns.path, file)
        with warnings.catch_warnings(action="ignore"):  # openpyxl warns of styles and charts.
            sheets = list(_visible_sheets(columns, file))
    except InputError:
        raise
    except Exception as error:  # A damaged file makes openpyxl raise nearly anything.
        raise InputError(
            f"Cannot read the catalogue {columns.path}: {explain(error)}. "
            "Save it again as xlsx, with no password."
        ) from error
    headed = [(*found, sheet) for sheet in sheets if (found := _header(columns, sheet))]
    if not headed:
        raise columns.empty_error()
    return [_visible_table(columns, sheet, start, header) for start, header, sheet in headed]


def _visible_table(columns: ColumnChooser, sheet: _Sheet, start: int, header: list[str]) -> Table:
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


def _header(columns: ColumnChooser, sheet: _Sheet) -> tuple[int, list[str]] | None:
    """Return the number of a sheet's header row and its names, or None if the sheet is empty."""
    if not (lines := sorted(sheet.cells.keys() - sheet.hidden_rows)[:HEADER_SEARCH_LINES]):
        return None
    start = max(lines, key=lambda line: columns.header_merit(list(sheet.cells[line].values())))
    width = 1 + max(max(cells) for cells in sheet.cells.values())
    return start, [sheet.cells[start].get(at, "") for at in range(width)]


def _require_usual_size(path: NamedPath, workbook: BinaryIO) -> None:
    """Refuse a workbook that unpacks too large, or is mostly empty cells, before it is parsed.

    Counting tags is some thirty times as fast as parsing them.
    """
    with zipfile.ZipFile(workbook) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith(".xml")]
        if sum(part.file_size for part in parts) > MOST_UNPACKED_BYTES:
            raise _too_large(path, f"unpacks to over {MOST_UNPACKED_BYTES >> 30} GiB")
        cells = filled = 0
        for part in parts:
            with archive.open(part) as file:
                while "worksheets/" in part.filename and (block := file.read(1 << 22)):
                    cells += len(_CELL.findall(block))
                    filled += len(_VALUE.findall(block))
                    if cells - filled > MOST_EMPTY_CELLS + EMPTY_PER_FILLED * filled:
                        excess = f"has over {MOST_EMPTY_CELLS:,} empty cells with a style"
                        raise _too_large(path, excess)


def _too_large(path: NamedPath, excess: str) -> InputError:
    return InputError(f"The catalogue {path} {excess}, which is the limit. Save it as CSV UTF-8.")


def _visible_sheets(columns: ColumnChooser, file: BinaryIO) -> Iterator[_Sheet]:
    import openpyxl  # It is slow to import, and seldom needed.

    with closing(openpyxl.load_workbook(file, read_only=True, keep_links=False)) as book:
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                yield _read(columns.path, book, sheet)
            else:
                columns.notes.append(f"The hidden sheet {sheet.title!r} was skipped.")


def _read(path: NamedPath, book: Any, source: Any) -> _Sheet:
    """Read the text of one of openpyxl's worksheets, and which of its rows and columns are hidden.

    This uses openpyxl's private parser, because its public readers either create every empty cell
    or do not tell which rows are hidden.
    """
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import WorkSheetParser

    sheet = _Sheet(source.title)
    format_of = cache(lambda style: ReadOnlyCell(source, 0, 0, None, style_id=style).number_format)
    with source._get_source() as file:
        dates = book.epoch, book._date_formats, book._timedelta_formats
        parser: Any = WorkSheetParser(file, source._shared_strings, True, *dates)
        for line, cells in parser.parse():
            texts = {
                cell["column"] - 1: displayed_text(cell["value"], format_of(cell["style_id"] or 0))
                for cell in cells
                if cell["value"] is not None and cell["data_type"] != "e"  # "e" is an error.
            }
            if texts := {at: text.strip() for at, text in texts.items() if text.strip()}:
                sheet.cells[line] = texts
            if _is_hidden(parser.row_dimensions.pop(str(line), {}), "ht"):
                sheet.hidden_rows.add(line)
    for run in parser.column_dimensions.values():
        if _is_hidden(run, "width"):
            first, last = int(run["min"]), min(int(run["max"]), LAST_COLUMN)
            sheet.hidden_columns.update(range(first - 1, last))

    merges = parser.merged_cells.mergeCell if parser.merged_cells else ()
    if sum(m.size["rows"] * m.size["columns"] for m in merges) > MOST_MERGED_CELLS:
        raise _too_large(path, f"merges over {MOST_MERGED_CELLS:,} cells")
    for merged in merges:  # A merged cell counts for each row that it spans.
        if text := sheet.cells.get(merged.min_row, {}).get(merged.min_col - 1):
            for line in range(merged.min_row + 1, merged.max_row + 1):
                if line in sheet.cells:
                    sheet.cells[line][merged.min_col - 1] = text
    return sheet


def _is_hidden(attributes: Mapping[str, str], extent: str) -> bool:
    """Tell whether a row or column is marked hidden, or has 0 for its attribute `extent`."""
    return attributes.get("hidden") in ("1", "true") or float(attributes.get(extent, 1)) == 0
