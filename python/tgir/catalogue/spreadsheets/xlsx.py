"""Reads Excel workbooks (xlsx) through openpyxl."""

import re
import warnings
import zipfile
from collections.abc import Mapping
from contextlib import closing
from functools import cache
from typing import Any, BinaryIO

from tgir.catalogue.spreadsheets.number_formats import displayed_text
from tgir.catalogue.spreadsheets.sheet import LAST_COLUMN, Merge, Sheet, TooLargeError, xml_parts

MOST_EMPTY_CELLS, EMPTY_PER_FILLED = 1_000_000, 10
_CELL, _VALUE = re.compile(rb"[<:](?:c|row)[\s/>]"), re.compile(rb"</(?:\w+:)?(?:v|is)>")


def xlsx_sheets(file: BinaryIO) -> list[Sheet]:
    """Return each sheet of a workbook."""
    import openpyxl  # It is slow to import, and seldom needed.

    _require_usual_size(file)
    with (
        warnings.catch_warnings(action="ignore"),  # openpyxl warns of styles and charts.
        closing(openpyxl.load_workbook(file, read_only=True, keep_links=False)) as book,
    ):
        return [
            _read(book, each) if each.sheet_state == "visible" else Sheet(each.title, True)
            for each in book.worksheets
        ]


def _require_usual_size(workbook: BinaryIO) -> None:
    """Refuse a workbook that unpacks too large, or is mostly empty cells, before it is parsed.

    Counting tags is some thirty times as fast as parsing them.
    """
    with zipfile.ZipFile(workbook) as archive:
        cells = filled = 0
        for part in xml_parts(archive):
            with archive.open(part) as file:
                while "worksheets/" in part.filename and (block := file.read(1 << 22)):
                    cells += len(_CELL.findall(block))
                    filled += len(_VALUE.findall(block))
                    if cells - filled > MOST_EMPTY_CELLS + EMPTY_PER_FILLED * filled:
                        excess = f"has over {MOST_EMPTY_CELLS:,} empty cells with a style"
                        raise TooLargeError(excess)


def _read(book: Any, source: Any) -> Sheet:
    """Read the text of one of openpyxl's worksheets, and which of its rows and columns are hidden.

    This uses openpyxl's private parser, because its public readers either create every empty cell
    or do not tell which rows are hidden.
    """
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import WorkSheetParser

    sheet = Sheet(source.title)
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
            sheet.add_row(line, texts)
            if _is_hidden(parser.row_dimensions.pop(str(line), {}), "ht"):
                sheet.hidden_rows.add(line)
    for run in parser.column_dimensions.values():
        if _is_hidden(run, "width"):
            first, last = int(run["min"]), min(int(run["max"]), LAST_COLUMN)
            sheet.hidden_columns.update(range(first - 1, last))

    merges = parser.merged_cells.mergeCell if parser.merged_cells else ()
    sheet.fill([Merge(m.min_row, m.min_col - 1, m.size["rows"], m.size["columns"]) for m in merges])
    return sheet


def _is_hidden(attributes: Mapping[str, str], extent: str) -> bool:
    """Tell whether a row or column is marked hidden, or has 0 for its attribute `extent`."""
    return attributes.get("hidden") in ("1", "true") or float(attributes.get(extent, 1)) == 0
