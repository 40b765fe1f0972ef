"""Writes hits as a CSV table."""

import json
from collections.abc import Sequence

from tgir.index import Hit
from tgir.store.filters import items_of
from tgir.text.tables import as_csv


def hits_csv(hits: Sequence[Hit]) -> bytes:
    """Format hits as a CSV file, with a row for each hit.

    The columns are id, caption, match, why, score, box and alterations, followed by every metadata
    field that any hit has. Text that a spreadsheet would run as a formula is escaped.

    Args:
        hits: The hits, as `Index.search` returns them.

    Returns:
        The bytes of the file, in UTF-8.
    """
    fields = list(dict.fromkeys(name for hit in hits for name in hit.metadata))
    rows = (
        [
            *(hit.id, hit.caption, hit.match, hit.why, round(hit.score, 4)),
            " ".join(f"{edge:.0f}" for edge in hit.box or ()),
            " ".join(hit.alterations),
            *(_cell(hit.metadata.get(name)) for name in fields),
        ]
        for hit in hits
    )
    headers = ["id", "caption", "match", "why", "score", "box", "alterations", *fields]
    return as_csv([headers, *rows])


def _cell(value: object) -> object:
    """Return a number as it is, and any other metadata value as text with " | " between items."""
    if isinstance(value, int | float):
        return value
    items = items_of(value)
    return " | ".join(i if isinstance(i, str) else json.dumps(i, ensure_ascii=False) for i in items)
