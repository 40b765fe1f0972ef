"""A sheet of any spreadsheet format, and the limits on a workbook's size."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

MOST_UNPACKED_BYTES, MOST_MERGED_CELLS = 1 << 30, 2_000_000
LAST_COLUMN = 16_384


class TooLargeError(Exception):
    """A workbook passes a limit. The message says how, as the rest of a sentence about it."""


class Merge(NamedTuple):
    """A block of merged cells: its first line and column, and how many of each it spans."""

    line: int
    column: int
    lines: int
    columns: int


@dataclass
class Sheet:
    """The text that a sheet shows, and which parts of it are hidden."""

    title: str
    is_hidden: bool = False
    """Whether the whole sheet is hidden. Its cells are then not read."""
    cells: dict[int, dict[int, str]] = field(default_factory=dict)
    """The text of each cell that is not empty, by its row from 1 and then its column from 0."""
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)

    def add_row(self, line: int, texts: dict[int, str]) -> None:
        """Keep the cells of a row that are not blank."""
        if filled := {at: text.strip() for at, text in texts.items() if text.strip()}:
            self.cells[line] = filled

    def fill(self, merges: Sequence[Merge]) -> None:
        """Make each merged cell count for every row that it spans, or raise TooLargeError."""
        if sum(each.lines * each.columns for each in merges) > MOST_MERGED_CELLS:
            raise TooLargeError(f"merges over {MOST_MERGED_CELLS:,} cells")
        for first, column, lines, _ in merges:
            if text := self.cells.get(first, {}).get(column):
                for line in range(first + 1, first + lines):
                    if line in self.cells:
                        self.cells[line][column] = text


def xml_parts(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """List the XML files in a zipped workbook, or raise TooLargeError if they unpack too large."""
    parts = [part for part in archive.infolist() if part.filename.endswith(".xml")]
    if sum(part.file_size for part in parts) > MOST_UNPACKED_BYTES:
        raise TooLargeError(f"unpacks to over {MOST_UNPACKED_BYTES >> 30} GiB")
    return parts
