"""What the metadata's fields hold, for those who filter by them."""

from collections.abc import Container
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from tgir.arrays import Mask
from tgir.errors import InputError
from tgir.search.results import Matches
from tgir.store import Filter, Reader, StoredRecord
from tgir.store.filters import comparable, items_of
from tgir.store.inverted import FieldIndex
from tgir.store.inverted.field_index import TermCount
from tgir.store.roles import QUERY_ROLES
from tgir.store.rows import LETTERING
from tgir.text.lists import terms_of

LEAST_FACET_USEFULNESS = 0.03
MOST_EXAMPLES, LONGEST_EXAMPLE = 5, 80


@dataclass(frozen=True)
class FieldInfo:
    """One field of the records' metadata, as `Index.field_info` describes it.

    A role that joins several columns is described as a field too, under the role's name.

    Attributes:
        name: The name as `where` and `sort` take it.
        label: The name as the records spell it.
        kind: "text", "list", "date" or "number". In a list, a cell such as "A; B" has two terms.
            Dates and numbers can be filtered by a range.
        is_facet: Whether the values divide the collection, and are not unique, constant or prose.
            A column is no facet if its role spans more than it does, as the role is one instead.
        role: "date", "creator", "place" or "subject", if the field has that role in some source.
    """

    name: str
    label: str
    kind: str
    is_facet: bool
    role: str | None = None
    _is_split: bool = field(default=False, repr=False, compare=False)

    def terms(self, value: object) -> list[str]:
        """Split a record's value of this field into the terms that a filter matches.

        Args:
            value: What a record's metadata has for this field: one value, a list, or None.

        Returns:
            The terms as text, in their order. A cell that is no list is one term.
        """
        texts = list(map(str, items_of(value)))
        if not self._is_split:
            return texts
        return [term for text in texts for term in terms_of(self.name, text) or [text]]


def field_info(reader: Reader) -> list[FieldInfo]:
    """Describe every field that the reader can see, the most useful facet first."""

    @cache
    def labels(key: int) -> dict[str, str]:
        (record,) = reader.require_records([key])
        return {comparable(name): name for name in reversed(record.metadata)}

    def describe(name: str, role: str | None, joined: Container[str]) -> tuple[float, FieldInfo]:
        indexed = reader.field(name)
        usefulness = indexed.usefulness(reader.count())
        is_replaced = role in joined and name != role
        own_label = labels(int(indexed.values.keys[0])).get(name, name)
        return usefulness, FieldInfo(
            name=name,
            label=name.capitalize() if name in joined else own_label,
            kind=indexed.own_type.name,
            is_facet=usefulness >= LEAST_FACET_USEFULNESS and name != LETTERING and not is_replaced,
            role=role,
            _is_split=indexed.values.is_split,
        )

    def describe_all() -> list[FieldInfo]:
        roles = {role: found for role in QUERY_ROLES if (found := reader.find_field(role))}
        role_of = {name: role for role in roles for name in (*roles[role].values.columns, role)}
        joined = [role for role in roles if not _is_one_column(reader, roles[role])]
        names = sorted({*reader.inverted.fields, *joined})
        rated = (describe(name, role_of.get(name), joined) for name in names)
        return [info for _, info in sorted(rated, key=lambda pair: -pair[0])]

    return list(reader.remembered("fields", describe_all))


def counted_records(reader: Reader, where: Filter, among: Matches | None) -> Mask | None:
    """Return a mask, by key, of the matches that pass a filter, or None for all the records."""
    passing = reader.passing(where)
    if among is None:
        return passing
    if not isinstance(among, Matches):
        raise InputError(f"among is what `Index.matches` returns, not {among!r:.80}.")
    passing = reader.inverted.visible if passing is None else passing
    return passing & np.isin(np.arange(len(passing)), among._keys)


def commonest_values(
    reader: Reader, name: str, containing: str, count: int, counted: Mask | None
) -> list[tuple[str, int]]:
    """Return a field's `count` commonest terms among the `counted` records, with their counts.

    Only terms with the text `containing` are listed. Each is spelt as one of its records has it.
    """
    indexed = reader.field(name)
    chosen = indexed.values.containing([part]) if (part := comparable(containing)) else None
    return _spelt(reader, indexed, indexed.commonest(counted, chosen, count))


def dates_not_understood(reader: Reader) -> tuple[int, list[str]]:
    """Count the cells of the date role from which no date was read, and list the commonest."""
    if not (dates := reader.find_field("date")):
        return 0, []
    unread = dates.not_understood()
    examples = _spelt(reader, dates, dates.commonest(None, unread, MOST_EXAMPLES))
    return int(dates.values.counts[unread].sum()), [text[:LONGEST_EXAMPLE] for text, _ in examples]


def histogram(
    reader: Reader, name: str, bins: int, counted: Mask | None
) -> list[tuple[int, int, int]]:
    """Return up to `bins` runs of years, as (first, last, `counted` records that overlap it).

    Raises:
        InputError: The field is unknown, or holds no dates.
    """
    if (found := reader.field(name).histogram(counted, max(bins, 1))) is None:
        raise InputError(f"The field {name!r:.80} holds no dates. Count its values with `values`.")
    return found


def _is_one_column(reader: Reader, role: FieldIndex) -> bool:
    """Tell whether a role is just one whole column, which can then stand for it."""
    first, *others = role.values.columns
    column = reader.inverted.field(first)
    if others or not column or column.own_type.name != role.own_type.name:
        return False
    return bool((column.holders() == role.holders()).all())


def _spelt(reader: Reader, indexed: FieldIndex, found: list[TermCount]) -> list[tuple[str, int]]:
    """Return each term as one of its records spells it, with its count."""
    records = reader.require_records([each.key for each in found])
    return [
        (_as_typed(record, indexed.values.columns, each.term), each.records)
        for each, record in zip(found, records, strict=True)
    ]


def _as_typed(record: StoredRecord, columns: list[str], form: str) -> str:
    """Return a record's own spelling of the term whose comparable form is `form`."""
    named = [*record.metadata.items(), (LETTERING, record.lettered_lines)]
    held = ((name, value) for name, value in named if comparable(name) in columns)
    cells = ((comparable(name), str(item)) for name, value in held for item in items_of(value))
    texts = (text for name, cell in cells for text in (cell, *terms_of(name, cell)))
    return next((text for text in (*texts, record.id) if comparable(text) == form), form)
