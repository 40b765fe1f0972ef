"""Excel's xlsx, with each cell as its owner sees it."""

import datetime
import re
import warnings
from typing import Any

from tgir.errors import InputError, explain
from tgir.io.catalogue.columns import HEADER_SEARCH_LINES, Columns, Row

Table = dict[int, dict[int, str]]
"""The cells that are not empty, by row and column."""


def workbook_rows(columns: Columns) -> list[Row]:
    """Those of every visible sheet that has both columns."""
    import openpyxl  # slow to import, and seldom needed

    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and charts
            book = openpyxl.load_workbook(columns.path, data_only=True, keep_links=False)
    except Exception as error:  # a damaged file makes it raise nearly anything
        raise InputError(
            f"Cannot read the catalogue {columns.path}: {explain(error)}. "
            "Save it again as xlsx, with no password."
        ) from error
    tables = [_table(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"]
    headed = [(*_header(columns, table), table) for table in tables if table]
    if not headed:
        raise columns.no_header()
    most = max(columns.named(header) for _, header, _ in headed)
    return [
        row
        for start, header, table in headed
        if columns.named(header) == most
        for row in columns.rows(
            header,
            ((n, {at: [c] for at, c in table[n].items()}) for n in sorted(table) if n > start),
        )
    ]


def _table(sheet: Any) -> Table:
    table: Table = {}
    # `iter_rows` would make every cell up to the last one that has so much as a style.
    for (row, column), cell in sheet._cells.items():
        if text := _shown(cell):
            table.setdefault(row, {})[column - 1] = text
    for merged in sheet.merged_cells.ranges:  # such a cell speaks for each row that it spans
        if text := table.get(merged.min_row, {}).get(merged.min_col - 1, ""):
            for row in range(merged.min_row + 1, merged.max_row + 1):
                table.setdefault(row, {})[merged.min_col - 1] = text
    return table


def _header(columns: Columns, table: Table) -> tuple[int, list[str]]:
    first_rows = sorted(table)[:HEADER_SEARCH_LINES]
    start = max(first_rows, key=lambda row: columns.header_merit(list(table[row].values())))
    width = 1 + max(max(cells) for cells in table.values())
    return start, [table[start].get(at, "") for at in range(width)]


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, int | float):
        digits = len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 1
        return f"{int(value):0{digits}}" if value == int(value) else f"{value:.15g}"
    return str(value).replace("_x000D_", "").strip()
