"""Splits catalogue cells that hold several terms, such as "Papier; Albuminabzug".

A filter on one of the terms passes such a cell. Programs also use filters as access rules, and
"open" must never pass "open; staff only". So a cell is left whole if its field's name or any of its
terms may say who can see the record.
"""

import re

from tgir.text.spelling import folded

# A separator inside brackets or quotation marks belongs to its term.
_TERM = re.compile(r'(?:\([^()]*\)|\[[^][]*]|"[^"]*"|[^;|])+')
_DOUBT = re.compile(r"(?<=\w) ?(?:\?|\(\?\)|\[\?])$")
_ACCESS_FIELD = re.compile(
    r"acc[eè]s(?!ion|s?ion|s?[ _]?point)|right|restrict|status|visib|permi|licen[cs]|lizenz|embargo"
    r"|public(?!ation)|publish(?!er)|confiden|priva|secur|sensitiv|clearance|classified|release"
    r"|audience|closed|\bopen\b|\bacl\b|role|zugang(?!snummer)|zugriff|recht|sperr|freigabe|sichtbar"
    r"|nutzung|schutz|droit|diffusion|toegang|openbaar"
)
_ACCESS_TERM = re.compile(
    r"(?:open|closed|public|private|staff|internal|secret|free|yes|no|true|false|offen|frei|intern"
    r"|öffentlich|libre|ouvert|fermé|openbaar)(?: (?:access|to|until|use|bis)\b.*)?|.* only"
    r"|(?:not (?:for|open|public)|nur|(?:un)?restricted|embargo|confidential|classified|sensitive"
    r"|gesperrt|vertraulich).*"
)
_LIST_FIELD = re.compile(r"subject|keyword|\btags?\b|topic|material|schlagw|stichw|sujet|trefwoord")


def terms_of(field: str, cell: str) -> list[str]:
    """Split a cell of the named field at semicolons and bars, and drop each term's question mark.

    The list is empty if the cell stays whole: if it has no separator outside brackets and quotation
    marks, or if it may state a condition of access.
    """
    if (";" not in cell and "|" not in cell) or _ACCESS_FIELD.search(folded(field)):
        return []
    terms = [term for found in _TERM.findall(cell) if (term := _DOUBT.sub("", found.strip()))]
    is_whole = terms == [cell.strip()] or any(_ACCESS_TERM.fullmatch(folded(t)) for t in terms)
    return [] if is_whole else terms


def is_named_like_a_list(field: str) -> bool:
    """Tell whether a case-folded field name, such as "subject" or "keywords", suggests lists."""
    return bool(_LIST_FIELD.search(field))
