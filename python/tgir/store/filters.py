"""Filters on metadata, and the form in which their names and values compare."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeGuard

from tgir.errors import InputError
from tgir.io.record import MOST_METADATA_LETTERS
from tgir.io.spelling import date_spellings, folded, plain_number

MOST_FIELDS, MOST_VALUES = 100, 100_000

Where = Mapping[str, object] | None


@dataclass(frozen=True)
class Filter:
    """Each condition is a field's name, and the stored forms of the values that meet it."""

    conditions: tuple[tuple[str, frozenset[str]], ...] = ()

    @classmethod
    def of(cls, where: Where | Self) -> Self:
        """From a caller's `where`."""
        if isinstance(where, cls):
            return where
        if not isinstance(where, Mapping | None):
            raise InputError(
                f"where maps fields to values, as in {{'year': 1938}}, not {where!r:.80}."
            )
        if len(where or {}) > MOST_FIELDS:
            raise InputError(f"A filter names at most {MOST_FIELDS} fields. Use fewer.")
        conditions, room = [], MOST_VALUES
        for name, value in (where or {}).items():
            items = list(itertools.islice(value, room + 1)) if _is_several(value) else [value]
            if (room := room - len(items)) < 0:
                raise InputError(f"A filter lists at most {MOST_VALUES:,} values. Use fewer.")
            forms = {form for text in map(_term, items) for form in (text, *date_spellings(text))}
            conditions.append((_term(name), frozenset(forms)))
        return cls(tuple(conditions))

    def __bool__(self) -> bool:
        return bool(self.conditions)


def parse_where(texts: Iterable[str]) -> dict[str, list[str]]:
    """From FIELD=VALUE, as the command line and HTTP take it. A repeated field has either value."""
    values: dict[str, list[str]] = {}
    for field, equals, value in (text.partition("=") for text in texts):
        if not (field.strip() and equals):
            raise InputError(f"where takes FIELD=VALUE, not {field + equals + value!r:.80}.")
        values.setdefault(comparable(field), []).append(value)
    return values


def comparable(value: object) -> str:
    """The form in which filters compare: 1938 equals "1938", but 42 does not equal "0042"."""
    return plain_number(folded(str(value).replace("\0", " ")))


def filter_fields(metadata: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """A record's rows of the table `fields`. A list stands for each of its items."""
    for name, value in metadata.items():
        if value is not None:
            yield from ((comparable(name), comparable(item)) for item in _items(value))


def as_typed(metadata: Mapping[str, Any], form: str) -> str:
    """The value in `metadata` that compares as `form`."""
    items = (item for value in metadata.values() for item in _items(value))
    return next((str(item) for item in items if comparable(item) == form), form)


def _items(value: Any) -> Iterable[object]:
    return value if isinstance(value, list | tuple) else [value]


def _is_several(value: Any) -> TypeGuard[Iterable[object]]:
    is_scalar = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not is_scalar


def _term(value: object) -> str:
    try:
        if len(text := str(value)) > MOST_METADATA_LETTERS:
            raise ValueError
        text.encode()
    except (ValueError, RecursionError):
        raise InputError(
            "A filter's names and values are numbers, or valid Unicode text of up to "
            f"{MOST_METADATA_LETTERS:,} characters. Type it again."
        ) from None
    return comparable(text)
