"""Hits as a table."""

import json
from collections.abc import Sequence

from tgir.index import Hit
from tgir.store.filters import items_of
from tgir.text.tables import as_csv


def hits_csv(hits: Sequence[Hit]) -> bytes:
    """A row for each hit, with a column for each field. In a spreadsheet, its text stays text."""
    fields = list(dict.fromkeys(name for hit in hits for name in hit.metadata))
    rows = (
        [
            *(hit.id, hit.caption, hit.match, hit.why, round(hit.score, 4)),
            " ".join(f"{edge:.0f}" for edge in hit.box or ()),
            *(_cell(hit.metadata.get(name)) for name in fields),
        ]
        for hit in hits
    )
    return as_csv([["id", "caption", "match", "why", "score", "box", *fields], *rows])


def _cell(value: object) -> object:
    if isinstance(value, int | float):
        return value
    items = items_of(value)
    return " | ".join(i if isinstance(i, str) else json.dumps(i, ensure_ascii=False) for i in items)
