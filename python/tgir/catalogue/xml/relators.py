"""Tells from a relator, the word or MARC code for someone's part in a work, who made a picture."""

import re
from collections.abc import Iterable

from tgir.text.spelling import folded

_MAKER = re.compile(
    r"\b(pht|cre|aut|art|ill|egr|ltg|prm|ctg|creator|author|artist|illustrator|engraver|urheber"
    r"|auteur|autore?|kirjoittaja|tekijä)\b|(ph|f)ot[oó]gra|kuvaaja"
)
_SUBJECT = re.compile(r"\b(dpc|depicted|subject|sitter|dargestellt|abgebildet|aihe)")
# These owned, gave, published or received a picture.
_BYSTANDER = re.compile(
    r"\b(dnr|don(or|at)\w*|source|col|collector|fmo|own|owner|dpt|depositor|rps|repository|cur"
    r"|curator|pbl|publisher|dst|distributor|fnd|funder|spn|sponsor|pat|patron|rcp|addressee"
    r"|recipient|cph|copyright holder|dte|dedicatee|auftraggeber|verlag|verleger|sammler"
    r"|éditeur|commanditaire|luovuttaja)\b"
)


def column_for(relators: Iterable[str], unstated: str, unknown: str) -> str:
    """Return the column for a name with these relators: "creator", "subject" or "other name".

    Args:
        relators: Words, codes or addresses of codes, in any letter case.
        unstated: The column if there is no relator.
        unknown: The column if no relator is known here.
    """
    said = folded(" ".join(each.rstrip("/").rpartition("/")[2] for each in relators))
    if not said:
        return unstated
    if _MAKER.search(said):
        return "creator"
    if _SUBJECT.search(said):
        return "subject"
    return "other name" if _BYSTANDER.search(said) else unknown
