"""What the metadata's fields hold, for those who filter by them."""

from dataclasses import dataclass, field
from functools import cache
from typing import Literal

import numpy as np

from tgir.errors import InputError
from tgir.store import Filter, Reader, StoredRecord
from tgir.store.filters import comparable, items_of
from tgir.store.inverted import Column
from tgir.store.rows import LETTERING
from tgir.text.lists import terms_of

LONGEST_FACET_TERM, LEAST_USEFULNESS, SHOWN_TERMS = 80, 0.03, 20


@dataclass(frozen=True)
class FieldInfo:
    """One field of the metadata."""

    name: str
    """As `Index.fields` gives it."""
    label: str
    """As the records spell it."""
    kind: Literal["text", "list", "date", "number"]
    """In a list, a cell such as "A; B" has two terms. Dates and numbers take ranges."""
    is_facet: bool
    """Whether its values divide the collection, rather than being unique, constant or prose."""
    _is_split: bool = field(default=False, repr=False, compare=False)

    def terms(self, value: object) -> list[str]:
        """A record's value of this field, as the terms that a filter matches."""
        texts = map(str, items_of(value))
        return [
            t for text in texts for t in (self._is_split and terms_of(self.name, text)) or [text]
        ]


def field_info(reader: Reader) -> list[FieldInfo]:
    """The most useful first."""

    @cache
    def labels(key: int) -> dict[str, str]:
        (record,) = reader.require_records([key])
        return {comparable(name): name for name in reversed(record.metadata)}

    def described(column: Column) -> tuple[float, FieldInfo]:
        label = labels(column.first_key).get(column.name, column.name)
        kind: Literal["text", "list", "date", "number"] = "number" if column.is_number else "text"
        kind = "date" if column.is_date else "list" if column.is_split else kind
        usefulness = _usefulness(column, reader.count())
        is_facet = usefulness >= LEAST_USEFULNESS and column.name != LETTERING
        return usefulness, FieldInfo(column.name, label, kind, is_facet, column.is_split)

    def found() -> list[FieldInfo]:
        pairs = map(described, map(reader.column, reader.inverted.fields))
        return [info for _, info in sorted(pairs, key=lambda pair: -pair[0])]

    return list(reader.remembered("fields", found))


def commonest_values(
    reader: Reader, name: str, containing: str, count: int, where: Filter
) -> list[tuple[str, int]]:
    """Each spelt as one of its records has it, with how many do."""
    column = reader.column(name)
    found = column.commonest(reader.passing(where), comparable(containing), count)
    records = reader.require_records([key for *_, key in found])
    return [
        (_as_typed(record, column.name, form), held)
        for (form, held, _), record in zip(found, records, strict=True)
    ]


def histogram(reader: Reader, name: str, bins: int, where: Filter) -> list[tuple[int, int, int]]:
    """Of a field of dates."""
    if not (column := reader.column(name)).is_date:
        raise InputError(f"The field {name!r:.80} holds no dates. Count its values with `values`.")
    return column.histogram(reader.passing(where), max(bins, 1))


def _usefulness(column: Column, records: int) -> float:
    """The share of records that its commonest terms reach, times how evenly they divide them."""
    filled, totals, length = column.statistics()
    spread = 1 - float(np.square(totals / totals.sum()).sum())
    if column.is_date:  # a histogram reaches them all
        return filled / records * spread
    common = np.sort(totals[totals > 1])[-SHOWN_TERMS:]
    reach = min(int(common.sum()), filled) / records
    return reach * spread * (length <= LONGEST_FACET_TERM) * (0.5 if column.is_number else 1)


def _as_typed(record: StoredRecord, name: str, form: str) -> str:
    values = [value for own, value in record.metadata.items() if comparable(own) == name]
    cells = [str(item) for value in (*values, record.lettered_lines) for item in items_of(value)]
    texts = (text for cell in cells for text in (cell, *terms_of(name, cell)))
    return next((text for text in texts if comparable(text) == form), form)
