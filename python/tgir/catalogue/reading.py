"""Reading a catalogue, as spreadsheets and databases save it."""

import codecs
import io
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import webencodings

from tgir.catalogue.caption_sets import is_token_file, token_entries
from tgir.catalogue.choices import ChosenColumns, TableColumns
from tgir.catalogue.columns import HEADER_SEARCH_LINES, Columns, Row
from tgir.catalogue.delimited import delimited_rows
from tgir.catalogue.objects import json_lines_rows, json_rows
from tgir.catalogue.workbook import workbook_rows
from tgir.errors import InputError, explain
from tgir.sources.remote import objects
from tgir.sources.remote.address import Address, Place
from tgir.sources.remote.guard import Reach
from tgir.sources.remote.visit import Visit

__all__ = ["Catalogue", "Row", "catalogue_content", "read_catalogue"]

MOST_WEB_BYTES = 1 << 30


@dataclass(frozen=True)
class Catalogue:
    """Every row that is not empty, and sentences on which columns were taken and what was not."""

    rows: list[Row]
    notes: list[str]
    tables: list[TableColumns]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)


def read_catalogue(
    path: Place,
    image_column: str | None = None,
    caption_columns: Sequence[str] = (),
    encoding: str = "utf-8",
    skip_columns: Sequence[str] | None = None,
    names_a_file: Callable[[str], bool] = lambda cell: False,
    remembered: ChosenColumns | None = None,
    content: bytes | None = None,
) -> Catalogue:
    """Read a catalogue's rows, from its `content` if that has been read already.

    Columns other than the file's, the captions' and the skipped ones become metadata.
    """
    columns = Columns(
        path,
        image=image_column,
        captions=caption_columns,
        skipped=skip_columns,
        names_a_file=names_a_file,
        remembered=remembered or ChosenColumns(),
    )
    rows = _rows(columns, catalogue_content(path) if content is None else content, encoding)
    columns.require_skipped_seen()
    return Catalogue(rows, columns.notes, columns.chosen)


def _rows(columns: Columns, content: bytes, encoding: str) -> list[Row]:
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
        return token_entries(path, lines)
    return delimited_rows(columns, lines)


def catalogue_content(path: Place) -> bytes:
    """Read the bytes of a catalogue on a disk, in an object store or on the web."""
    try:
        if not isinstance(path, Address):
            return path.read_bytes()
        if not path.is_web:
            return objects.content(path)
        from tgir.sources.remote import web  # it needs the extra

        return web.get(path, Reach.ANY, Visit(), MOST_WEB_BYTES).content or b""
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the catalogue {path}: {explain(error)}.") from error


def _decoded(path: Place, content: bytes, encoding: str) -> str:
    """A byte-order mark overrules `encoding`."""
    try:
        "a".encode(encoding)  # refuses codecs that are not for text, such as "hex"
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
