"""Tables for a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path

# A spreadsheet that splits at semicolons or tabs sees no quotation marks around a cell, so another
# cell may start after any of those, or after a line break.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "]*[-=+@\uff0b\uff0d\uff1d\uff20])|^(?=[\t\r])')


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    """In UTF-8 with a byte-order mark. An apostrophe goes before what could pass for a formula."""
    csv.writer(text := io.StringIO()).writerows(map(_as_text, row) for row in rows)
    return text.getvalue().encode("utf-8-sig", errors="replace")


def write_table(path: Path, rows: Iterable[Iterable[object]]) -> None:
    """As CSV."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_csv(rows))


def _as_text(cell: object) -> object:
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell
