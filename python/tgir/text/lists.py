"""Splits catalogue cells that hold several terms, such as "Papier; Albuminabzug".

A filter on one of the terms passes such a cell. Programs also use filters as access rules, and
"open" must never pass "open; staff only". So a cell is left whole if its field's name or any of its
terms may say who can see the record.
"""

import re

from tgir.text.headers import is_named_like_access
from tgir.text.spelling import folded

_SEPARATOR = re.compile(r"[;|\r\n]")
# A separator inside brackets or quotation marks belongs to its term.
_TERM = re.compile(r'(?:\([^()]*\)|\[[^][]*]|"[^"]*"|[^;|\r\n])+')
_DOUBT = re.compile(r"(?<=\w) ?(?:\?|\(\?\)|\[\?])$")
_ACCESS_TERM = re.compile(
    r"(?:open|closed|public|private|staff|internal|secret|free|yes|no|true|false|offen|frei|intern"
    r"|öffentlich|libre|ouvert|fermé|openbaar)(?: (?:access|to|until|use|bis)\b.*)?|.* only"
    r"|(?:not (?:for|open|public)|nur|(?:un)?restricted|embargo|confidential|classified|sensitive"
    r"|gesperrt|vertraulich).*"
)


def terms_of(field: str, cell: str) -> list[str]:
    """Split a cell at semicolons, bars and line breaks, and drop each term's question mark.

    The list is empty if the cell stays whole: if it has no separator outside brackets and quotation
    marks, or if it or the name of its `field` may state a condition of access.
    """
    cell = cell.replace("^^", "|")  # This is how Omeka exports a list.
    if not _SEPARATOR.search(cell) or is_named_like_access(field):
        return []
    terms = [term for found in _TERM.findall(cell) if (term := _DOUBT.sub("", found.strip()))]
    return [] if terms == [cell.strip()] or any(map(is_access_term, terms)) else terms


def is_access_term(text: str) -> bool:
    """Tell whether a value, such as "closed" or "staff only", may say who can see a record."""
    return bool(_ACCESS_TERM.fullmatch(folded(text)))
