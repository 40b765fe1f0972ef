"""A record as the database holds it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tgir.io.record import Author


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
class Provenance:
    """Who gave a record's caption and each of its fields. If nothing says, a catalogue did."""

    caption: Author = "catalogue"
    fields: Mapping[str, Author] = field(default_factory=dict)

    def of_field(self, name: str) -> Author:
        """Who gave this field."""
        return self.fields.get(name, "catalogue")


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
    provenance: Provenance = field(default_factory=Provenance, compare=False, repr=False)
