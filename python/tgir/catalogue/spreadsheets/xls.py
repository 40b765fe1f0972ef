"""Reads the workbooks of Excel 2003 and earlier (xls)."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

from tgir.catalogue.spreadsheets.number_formats import displayed_text
from tgir.catalogue.spreadsheets.sheet import Merge, Sheet

_DAYS_TO_YEAR_9999 = 2_956_000


def xls_sheets(file: BinaryIO) -> Iterator[Sheet]:
    """Yield each sheet of a workbook."""
    import xlrd  # It is seldom needed.

    book = xlrd.open_workbook(
        file_contents=file.read(), formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )

    def shown(cell: Any) -> str:
        value = cell.value
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return ""
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            value = bool(value)
        elif cell.ctype == xlrd.XL_CELL_DATE and 0 <= value < _DAYS_TO_YEAR_9999:
            moment = xlrd.xldate_as_datetime(value, book.datemode)
            value = moment if value >= 1 else moment.time()
        number_format = book.format_map.get(book.xf_list[cell.xf_index].format_key)
        return displayed_text(value, getattr(number_format, "format_str", None) or "General")

    for source in book.sheets():
        sheet = Sheet(source.name, is_hidden=bool(source.visibility))
        if not sheet.is_hidden:
            for at in range(source.nrows):
                cells = enumerate(source.row(at))
                sheet.add_row(at + 1, {n: shown(cell) for n, cell in cells if cell.value != ""})
            rows, columns = source.rowinfo_map.items(), source.colinfo_map.items()
            sheet.hidden_rows = {at + 1 for at, row in rows if row.hidden or not row.height}
            sheet.hidden_columns = {at for at, each in columns if each.hidden or not each.width}
            sheet.fill(
                [
                    Merge(top + 1, left, bottom - top, right - left)
                    for top, bottom, left, right in source.merged_cells
                ]
            )
        yield sheet
