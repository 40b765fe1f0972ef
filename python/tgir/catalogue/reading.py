"""Reads a catalogue file into rows, choosing the reader by the file's suffix."""

import codecs
import io
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import webencodings

from tgir.catalogue.caption_sets import is_token_file, token_rows
from tgir.catalogue.choices import ChosenColumns, TableColumns
from tgir.catalogue.columns import HEADER_SEARCH_LINES, ColumnChooser, Row
from tgir.catalogue.delimited import delimited_rows
from tgir.catalogue.objects import json_lines_rows, json_rows
from tgir.catalogue.paths import NamedPath
from tgir.catalogue.workbook import workbook_rows
from tgir.errors import InputError, explain

__all__ = ["Catalogue", "Row", "read_catalogue"]


@dataclass(frozen=True)
class Catalogue:
    """The result of reading one catalogue file."""

    rows: list[Row]
    """Every row that is not empty, in the file's order."""
    notes: list[str]
    """Sentences for the user, on which columns were chosen and what was left out."""
    tables: list[TableColumns]
    """The columns that were chosen in each table, for an index to remember."""


def read_catalogue(
    path: NamedPath,
    content: bytes,
    image_column: str | None = None,
    caption_columns: Sequence[str] = (),
    encoding: str = "utf-8",
    skip_columns: Sequence[str] | None = None,
    names_a_file: Callable[[str], bool] = lambda cell: False,
    remembered: ChosenColumns | None = None,
) -> Catalogue:
    """Read a catalogue into rows, each with a file name, a caption and metadata.

    Every column that is not the file's, a caption's or skipped becomes metadata.

    Args:
        path: The catalogue's name, for its suffix and for messages. It is not opened.
        content: The catalogue's bytes.
        image_column: The column that names the files. By default it is remembered or guessed.
        caption_columns: The columns to join as the caption, with the same default.
        encoding: The encoding of a text file that has no byte-order mark.
        skip_columns: The columns to leave out. None skips those that were skipped before.
        names_a_file: Tells whether a cell could name a file, which helps to guess the file column.
        remembered: The columns that an index chose before.

    Raises:
        InputError: The file cannot be read, or a column cannot be chosen.
    """
    columns = ColumnChooser(
        path,
        image=image_column,
        captions=caption_columns,
        skipped=skip_columns,
        names_a_file=names_a_file,
        remembered=remembered or ChosenColumns(),
    )
    rows = _rows(columns, content, encoding)
    columns.require_skipped_seen()
    return Catalogue(rows, columns.notes, columns.chosen)


def _rows(columns: ColumnChooser, content: bytes, encoding: str) -> list[Row]:
    path, suffix = columns.path, columns.path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        return workbook_rows(columns, io.BytesIO(content))
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"tgir does not read {suffix} files. Save {path} as xlsx or CSV UTF-8.")
    text = _decoded(path, content, encoding)
    if suffix == ".json":
        return json_rows(columns, text)
    lines = io.StringIO(text, newline=None).readlines()
    if suffix in (".jsonl", ".ndjson"):
        return json_lines_rows(columns, lines)
    if is_token_file(lines[:HEADER_SEARCH_LINES]):
        columns.require_none_named()
        return token_rows(path, lines)
    return delimited_rows(columns, lines)


def _decoded(path: NamedPath, content: bytes, encoding: str) -> str:
    """Decode a catalogue's bytes to text in NFC. A byte-order mark overrules `encoding`."""
    try:
        "a".encode(encoding)  # This refuses codecs that are not for text, such as "hex".
        named = webencodings.Encoding(encoding, codecs.lookup(encoding))
        text, _ = webencodings.decode(content, named, errors="strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line} of {path} is not {encoding} text. Save the file as CSV UTF-8, "
            "or name its encoding, such as --encoding windows-1252."
        ) from error
    except (LookupError, ValueError) as error:
        raise InputError(f"Cannot read the catalogue {path}: {explain(error)}.") from error
    return unicodedata.normalize("NFC", text)
