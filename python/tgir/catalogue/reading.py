"""Reads a catalogue's files into rows, choosing the reader of each by its suffix."""

import codecs
import io
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import webencodings

from tgir.catalogue.assembly import Catalogue, assemble
from tgir.catalogue.caption_sets import is_token_file, token_table
from tgir.catalogue.choices import ChosenColumns
from tgir.catalogue.columns import HEADER_SEARCH_LINES, ColumnChooser
from tgir.catalogue.delimited import delimited_table
from tgir.catalogue.objects import json_lines_table, json_tables
from tgir.catalogue.paths import NamedPath
from tgir.catalogue.roles import Roles
from tgir.catalogue.table import CatalogueFile, Table
from tgir.catalogue.workbook import WORKBOOK_READERS, workbook_tables
from tgir.catalogue.xml.tables import is_xml, xml_tables
from tgir.errors import InputError, explain

CATALOGUE_SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".json", ".jsonl", ".ndjson", ".xml"),
    *(".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".numbers"),
)
"""The files that count as catalogues in a folder of them."""


def read_catalogue(
    files: Sequence[CatalogueFile],
    named: Roles | None = None,
    encoding: str = "utf-8",
    skip_columns: Sequence[str] | None = None,
    names_a_file: Callable[[str], bool] = lambda cell: False,
    remembered: ChosenColumns | None = None,
) -> Catalogue:
    """Read a catalogue into rows, each with a file name, a caption and metadata.

    Every column that is not the file's, a title's or skipped becomes metadata.

    Args:
        files: The catalogue's files, of which there is at least one.
        named: The columns that the user has named for roles. Others are remembered or proposed.
        encoding: The encoding of a text file that has no byte-order mark.
        skip_columns: The columns to leave out. None skips those that were skipped before.
        names_a_file: Tells whether a cell could name a file, which helps to guess the file column.
        remembered: The columns that an index chose before.

    Raises:
        InputError: A file cannot be read, or a column cannot be chosen.
    """
    columns = ColumnChooser(
        files[0].path, named or {}, skip_columns, names_a_file, remembered or ChosenColumns()
    )
    return assemble(_tables(columns, files, encoding), columns)


def _tables(
    columns: ColumnChooser, files: Sequence[CatalogueFile], encoding: str
) -> Iterator[Table]:
    xml_files = []
    for file in files:
        with file.open() as opened:
            if is_xml(file.path, start := opened.read(1024)):
                xml_files.append(file)
            else:
                content = start + opened.read()
                yield from _tables_in(replace(columns, path=file.path), content, encoding)
    yield from xml_tables(xml_files, columns.notes)


def _tables_in(columns: ColumnChooser, content: bytes, encoding: str) -> list[Table]:
    path, suffix = columns.path, columns.path.suffix.lower()
    if suffix in WORKBOOK_READERS:
        return workbook_tables(columns, content)
    if suffix in (".xlsb", ".numbers"):
        raise InputError(f"tgir does not read {suffix} files. Save {path} as xlsx or CSV UTF-8.")
    text = _decoded(path, content, encoding)
    if suffix == ".json":
        return json_tables(columns, text)
    lines = io.StringIO(text, newline=None).readlines()
    if suffix in (".jsonl", ".ndjson"):
        return [json_lines_table(columns, lines)]
    if is_token_file(lines[:HEADER_SEARCH_LINES]):
        columns.require_none_named()
        return [token_table(path, lines)]
    return [delimited_table(columns, lines)]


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
