"""Reads a catalogue whose cells are separated by commas, semicolons, tabs or bars."""

import csv
import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from tgir.catalogue.columns import HEADER_SEARCH_LINES, ColumnChooser
from tgir.catalogue.paths import NamedPath
from tgir.catalogue.table import Table
from tgir.errors import InputError

SEPARATORS = ",;\t|"


def delimited_table(columns: ColumnChooser, lines: list[str]) -> Table:
    """Read a CSV or TSV file, finding its header and separator from its first lines.

    A row with more cells than the header, or with a quote left open, raises InputError.
    """
    header_at, separator = _find_header(columns, lines)
    (_, header), *body = _table(columns.path, lines, header_at, separator)
    for line, cells in body:
        if any(cells[len(header) :]):
            raise InputError(
                f"Line {line} of {columns.path} has more cells than the header. "
                f"Put quotes around text that contains {separator!r}."
            )
    grid = ((line, dict(enumerate(cells[: len(header)]))) for line, cells in body)
    return Table.of_grid(columns.path, header, grid)


def _find_header(columns: ColumnChooser, lines: list[str]) -> tuple[int, str]:
    """Return the header's index in `lines`, and the separator that splits it best."""

    def merit(place: tuple[int, str]) -> tuple[int, int]:
        line = lines[place[0]][: csv.field_size_limit()]
        cells = next(csv.reader([line], delimiter=place[1], skipinitialspace=True), [])
        return columns.header_merit(cells)

    filled = [at for at, line in enumerate(lines) if line.strip().strip(SEPARATORS)]
    if not filled:
        raise columns.empty_error()
    return max(itertools.product(filled[:HEADER_SEARCH_LINES], SEPARATORS), key=merit)


def _table(
    path: NamedPath, lines: list[str], start: int, separator: str
) -> list[tuple[int, list[str]]]:
    """Split the lines from index `start` into rows of cells, each with its line number from 1.

    Many programs write tabs with no quoting, so a quotation mark there may be plain text. If such a
    file does not parse with quoting, it is parsed without.
    """
    if separator != "\t":
        return list(_parse(path, lines, start, separator, csv.QUOTE_MINIMAL))
    with suppress(InputError):
        table = list(_parse(path, lines, start, separator, csv.QUOTE_MINIMAL))
        if not any("\t" in cell and "\n" in cell for _, cells in table for cell in cells):
            return table  # No pair of quotes has swallowed a row.
    return list(_parse(path, lines, start, separator, csv.QUOTE_NONE))


def _parse(
    path: NamedPath, lines: list[str], start: int, separator: str, quoting: Literal[0, 3]
) -> Iterator[tuple[int, list[str]]]:
    # The reader is strict, because a quote left open would otherwise swallow the rows after it.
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
