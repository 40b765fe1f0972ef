"""CSV and TSV."""

import csv
import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from tgir.catalogue.columns import HEADER_SEARCH_LINES, Columns, Row
from tgir.errors import InputError
from tgir.sources.remote.address import Place

SEPARATORS = ",;\t|"


def delimited_rows(columns: Columns, lines: list[str]) -> list[Row]:
    """The header and the separator are found from the first lines."""
    header_at, separator = _find_header(columns, lines)
    (_, header), *body = _table(columns.path, lines, header_at, separator)
    rows = columns.rows(
        header,
        (
            (line, {at: [cell] for at, cell in enumerate(cells[: len(header)])})
            for line, cells in body
        ),
    )
    for line, cells in body:
        if any(cells[len(header) :]):
            raise InputError(
                f"Line {line} of {columns.path} has more cells than the header. "
                f"Put quotes around text that contains {separator!r}."
            )
    return rows


def _find_header(columns: Columns, lines: list[str]) -> tuple[int, str]:
    """Its line, and the separator."""

    def likeness(place: tuple[int, str]) -> tuple[int, int]:
        line = lines[place[0]][: csv.field_size_limit()]
        cells = next(csv.reader([line], delimiter=place[1], skipinitialspace=True), [])
        return columns.header_merit(cells)

    filled = [at for at, line in enumerate(lines) if line.strip().strip(SEPARATORS)]
    if not filled:
        raise columns.no_header()
    return max(itertools.product(filled[:HEADER_SEARCH_LINES], SEPARATORS), key=likeness)


def _table(
    path: Place, lines: list[str], start: int, separator: str
) -> list[tuple[int, list[str]]]:
    """Many programs write tabs with no quoting, so a quotation mark there may be plain text."""
    if separator != "\t":
        return list(_parse(path, lines, start, separator, csv.QUOTE_MINIMAL))
    with suppress(InputError):
        table = list(_parse(path, lines, start, separator, csv.QUOTE_MINIMAL))
        if not any("\t" in cell and "\n" in cell for _, cells in table for cell in cells):
            return table  # no pair of quotes has swallowed a row
    return list(_parse(path, lines, start, separator, csv.QUOTE_NONE))


def _parse(
    path: Place, lines: list[str], start: int, separator: str, quoting: Literal[0, 3]
) -> Iterator[tuple[int, list[str]]]:
    # Strict, because a quote left open would otherwise swallow the rows after it.
    trimmed = (line.rstrip(" \n\x1a") + "\n" for line in lines[start:])
    reader = csv.reader(
        trimmed, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True
    )
    line = start + 1
    try:
        for cells in reader:
            yield line, [cell.rstrip("\0").strip() for cell in cells]
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Cannot read the row at line {line} of {path}: {error}. A cell that starts with a "
            "quote must end with one, and quotes inside it are doubled. A cell has at most "
            f"{csv.field_size_limit():,} characters."
        ) from error
