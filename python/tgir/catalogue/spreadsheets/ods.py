"""Reads OpenDocument spreadsheets (ods), which store each cell's text as it is shown."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from typing import BinaryIO

from lxml import etree

from tgir.catalogue.spreadsheets.sheet import LAST_COLUMN, Merge, Sheet, TooLargeError, xml_parts
from tgir.catalogue.xml.elements import Element, name_of

MOST_REPEATED_CELLS = 2_000_000

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "style", "table", "text")
)
_TYPE_IN_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_SPACES = {f"{_TEXT}s": " ", f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}


def ods_sheets(file: BinaryIO) -> Iterator[Sheet]:
    """Yield each sheet of a spreadsheet, streaming its XML a row at a time."""
    tags = [f"{_TABLE}table", f"{_TABLE}table-column", f"{_TABLE}table-row", f"{_STYLE}style"]
    with zipfile.ZipFile(file) as archive:
        xml_parts(archive)
        with archive.open("content.xml") as content:
            hidden_styles, reader = set(), _SheetReader()
            for _, element in etree.iterparse(
                content, tag=tags, resolve_entities=False, remove_comments=True, remove_pis=True
            ):
                if (name := name_of(element)) == "style":
                    if any(each.get(f"{_TABLE}display") == "false" for each in element):
                        hidden_styles.add(element.get(f"{_STYLE}name"))
                elif name == "table-column":
                    reader.add_columns(element)
                elif name == "table-row":
                    reader.add_rows(element)
                    element.clear(keep_tail=True)
                else:
                    is_hidden = element.get(f"{_TABLE}style-name") in hidden_styles
                    yield reader.finished(element.get(f"{_TABLE}name", ""), is_hidden)
                    reader = _SheetReader(reader.repeated)


class _SheetReader:
    """Collects one sheet. In the file, a run of equal rows, columns or cells is one element."""

    def __init__(self, repeated: int = 0) -> None:
        self.repeated = repeated
        self._sheet, self._merges = Sheet(""), list[Merge]()
        self._line, self._column = 1, 0

    def add_columns(self, element: Element) -> None:
        start, self._column = self._column, self._column + _count(element, "columns-repeated")
        if _is_hidden(element):
            self._sheet.hidden_columns.update(range(start, min(self._column, LAST_COLUMN)))

    def add_rows(self, element: Element) -> None:
        texts, column = dict[int, str](), 0
        for cell in element:
            start, column = column, column + _count(cell, "columns-repeated")
            # A cell that a merge covers may still hold text, which nobody sees.
            if name_of(cell) == "table-cell" and (text := _shown(cell)):
                texts |= dict.fromkeys(range(start, min(column, LAST_COLUMN)), text)
                self.repeated += column - start - 1
                if (lines := _count(cell, "rows-spanned")) > 1:
                    self._merges.append(Merge(self._line, start, lines, 1))
        first, self._line = self._line, self._line + _count(element, "rows-repeated")
        self.repeated += len(texts) * (self._line - first - 1)
        if self.repeated > MOST_REPEATED_CELLS:
            raise TooLargeError(f"repeats over {MOST_REPEATED_CELLS:,} filled cells")
        for line in range(first, self._line) if texts else ():
            self._sheet.add_row(line, texts)
            if _is_hidden(element):
                self._sheet.hidden_rows.add(line)

    def finished(self, title: str, is_hidden: bool) -> Sheet:
        if is_hidden:
            return Sheet(title, is_hidden=True)
        self._sheet.title = title
        self._sheet.fill(self._merges)
        return self._sheet


def _count(element: Element, what: str) -> int:
    return max(int(element.get(f"{_TABLE}number-{what}", "1")), 1)


def _is_hidden(element: Element) -> bool:
    return element.get(f"{_TABLE}visibility") in ("collapse", "filter")


def _shown(cell: Element) -> str:
    """Return a cell's text, without its comment. A whole date is written as ISO 8601."""
    if cell.get(_TYPE_IN_CALC) == "error":
        return ""
    text = "\n".join(_text(each) for each in cell if each.tag == f"{_TEXT}p")
    if found := re.match(r"\d{4}-\d\d-\d\d(T[\d:]{8})?", cell.get(f"{_OFFICE}date-value", "")):
        moment, parts = datetime.datetime.fromisoformat(found[0]), re.findall(r"\w+", text)
        is_year_or_month = len(parts) < 3 and {found[0][:4], found[0][2:4]} & set(parts)
        if not is_year_or_month:
            has_time = ":" in text and moment.time() != datetime.time()
            return moment.isoformat(" ") if has_time else moment.date().isoformat()
    if not text.strip("#"):  # Some programs store only the value, or hashes in a narrow column.
        return cell.get(f"{_OFFICE}value") or cell.get(f"{_OFFICE}string-value") or text
    return text


def _text(element: Element) -> str:
    inner = ((_SPACES.get(each.tag) or _text(each)) + (each.tail or "") for each in element)
    return (element.text or "") + "".join(inner)
