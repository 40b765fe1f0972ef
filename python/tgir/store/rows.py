"""A record as the database holds it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tgir.io.spelling import date_spellings, folded, plain_number


@dataclass(frozen=True)
class Source:
    """Where a picture came from. One given in memory has no root, path or stamp."""

    root: Path | None
    path: Path | None
    """Relative to `root`."""
    page: int
    stamp: str | None
    """The file's size and times. While they stay the same, it is not read again."""
    fingerprint: str
    """SHA-256 of the content."""

    @property
    def file(self) -> Path | None:
        return self.root / self.path if self.root and self.path else None


@dataclass(frozen=True)
class StoredRecord:
    id: str
    caption: str
    metadata: dict[str, Any]
    source: Source
    size: tuple[int, int]
    deferred: bool = False
    """Its vectors are still guided by an earlier caption."""
    blank: bool = False
    """It shows nothing, so searches put it last."""


def comparable(value: object) -> str:
    """The form in which filters compare: 1938 equals "1938", but 42 does not equal "0042"."""
    return plain_number(folded(str(value).replace("\0", " ")))


def alternatives(value: object) -> list[str]:
    """A list stands for each of its items."""
    if isinstance(value, list | tuple | set | frozenset | range):
        return [comparable(item) for item in value]
    return [comparable(value)]


def as_typed(metadata: Mapping[str, Any], form: str) -> str:
    """The value in `metadata` that compares as `form`."""
    items = (i for value in metadata.values() for i in (value if type(value) is list else [value]))
    return next((str(item) for item in items if comparable(item) == form), form)


def sought(value: object) -> list[str]:
    """The stored forms that meet a filter's value."""
    return [form for item in alternatives(value) for form in (item, *date_spellings(item))]


def filter_fields(metadata: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in metadata.items():
        if value is not None:
            yield from ((comparable(name), item) for item in alternatives(value))


def all_pass(records: Collection[StoredRecord], conditions: Mapping[str, object]) -> bool:
    for name, value in conditions.items():
        wanted = {(comparable(name), form) for form in sought(value)}
        if any(wanted.isdisjoint(filter_fields(record.metadata)) for record in records):
            return False
    return True
