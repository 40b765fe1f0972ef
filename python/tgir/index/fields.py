"""What the metadata's fields hold, for those who filter by them."""

from dataclasses import dataclass, field
from functools import cache

from tgir.errors import InputError
from tgir.store import Filter, Reader, StoredRecord
from tgir.store.filters import comparable, items_of
from tgir.store.inverted import FieldIndex
from tgir.store.rows import LETTERING
from tgir.text.lists import terms_of

LEAST_FACET_USEFULNESS = 0.03


@dataclass(frozen=True)
class FieldInfo:
    """One field of the records' metadata, as `Index.field_info` describes it.

    Attributes:
        name: The name as `Index.fields` gives it, and as `where` and `sort` take it.
        label: The name as the records spell it.
        kind: "text", "list", "date" or "number". In a list, a cell such as "A; B" has two terms.
            Dates and numbers can be filtered by a range.
        is_facet: Whether the values divide the collection, and are not unique, constant or prose.
    """

    name: str
    label: str
    kind: str
    is_facet: bool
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

    def describe(indexed: FieldIndex) -> tuple[float, FieldInfo]:
        name, usefulness = indexed.name, indexed.usefulness(reader.count())
        return usefulness, FieldInfo(
            name=name,
            label=labels(int(indexed.values.keys[0])).get(name, name),
            kind=indexed.own_type.name,
            is_facet=usefulness >= LEAST_FACET_USEFULNESS and name != LETTERING,
            _is_split=indexed.values.is_split,
        )

    def describe_all() -> list[FieldInfo]:
        rated = (describe(reader.field(name)) for name in reader.inverted.fields)
        return [info for _, info in sorted(rated, key=lambda pair: -pair[0])]

    return list(reader.remembered("fields", describe_all))


def commonest_values(
    reader: Reader, name: str, containing: str, count: int, where: Filter
) -> list[tuple[str, int]]:
    """Return a field's `count` commonest terms among the records that pass, with their counts.

    Only terms with the text `containing` are listed. Each is spelt as one of its records has it.
    """
    indexed = reader.field(name)
    found = indexed.commonest(reader.passing(where), comparable(containing), count)
    records = reader.require_records([each.key for each in found])
    return [
        (_as_typed(record, indexed.name, each.term), each.records)
        for each, record in zip(found, records, strict=True)
    ]


def histogram(reader: Reader, name: str, bins: int, where: Filter) -> list[tuple[int, int, int]]:
    """Return up to `bins` runs of years, as (first, last, records that pass and overlap the run).

    Raises:
        InputError: The field is unknown, or holds no dates.
    """
    if (found := reader.field(name).histogram(reader.passing(where), max(bins, 1))) is None:
        raise InputError(f"The field {name!r:.80} holds no dates. Count its values with `values`.")
    return found


def _as_typed(record: StoredRecord, name: str, form: str) -> str:
    """Return a record's own spelling of the term whose comparable form is `form`."""
    values = [value for own, value in record.metadata.items() if comparable(own) == name]
    cells = [str(item) for value in (*values, record.lettered_lines) for item in items_of(value)]
    texts = (text for cell in cells for text in (cell, *terms_of(name, cell)))
    return next((text for text in texts if comparable(text) == form), form)
