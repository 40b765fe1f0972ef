"""Writes CSV that a spreadsheet opens correctly, without running any cell as a formula."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path

# A spreadsheet that splits at semicolons or tabs sees no quotation marks around a cell, so another
# cell may start after any of those, or after a line break.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "]*[-=+@\uff0b\uff0d\uff1d\uff20])|^(?=[\t\r])')


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    """Return the rows as CSV, in UTF-8 with the byte-order mark by which Excel recognises that.

    An apostrophe is put before any text that a spreadsheet could take for a formula.
    """
    text = io.StringIO()
    csv.writer(text).writerows(map(_escape_formulas, row) for row in rows)
    return text.getvalue().encode("utf-8-sig", errors="replace")


def write_table(path: Path, rows: Iterable[Iterable[object]]) -> None:
    """Write the rows to a file as `as_csv` gives them, making its folder and replacing any file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_csv(rows))


def _escape_formulas(cell: object) -> object:
    # A longitude such as -95.99 is no formula, and must be imported as it is.
    if not isinstance(cell, str) or re.fullmatch(r"-[0-9]+([.,][0-9]+)?", cell):
        return cell
    return _FORMULA.sub("'", cell)
