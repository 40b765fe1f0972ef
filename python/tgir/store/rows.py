"""A record as the database holds it."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tgir.catalogue.choices import Disputes
from tgir.errors import ImageError
from tgir.pictures.boxes import Box
from tgir.sources.record import Author
from tgir.sources.source import Source

LETTERING = "lettering"
"""The field under which what OCR has read is searched."""


class Word(NamedTuple):
    """One that OCR has read in a picture."""

    text: str
    box: Box
    line: int
    """Words of one line share a number."""


@dataclass(frozen=True)
class Provenance:
    """Who gave a record's caption and each of its fields. If nothing says, a catalogue did."""

    caption: Author = "catalogue"
    fields: Mapping[str, Author] = field(default_factory=dict)
    """It also names a catalogue's field that a program has taken away."""
    digests: Mapping[str, str] | None = None
    """Those of the cells of its row as last read. It is None while the record is just that row."""
    disputes: Disputes = field(default_factory=dict)

    def of_field(self, name: str) -> Author:
        """Who gave this field."""
        return self.fields.get(name, "catalogue")


@dataclass(frozen=True)
class StoredRecord:
    """A record as the index holds it. `size` is the upright picture's."""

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
    stated_frame: Box | None = None
    """The frame that it was given, if it was given one."""
    frame: Box | None = field(default=None, compare=False)
    """The part of the scan that is described, in pixels. Only `Index.get` fills it in."""
    lettering: tuple[Word, ...] | None = None
    """None until `Index.read_lettering` has read this picture."""

    @property
    def lettered_lines(self) -> list[str]:
        """Its lettering, as text."""
        lines = itertools.groupby(self.lettering or (), lambda word: word.line)
        return [" ".join(word.text for word in words) for _, words in lines]

    def original(self) -> Path | Source:
        """Its file or remote source. Raises ImageError if it has none, or the file has gone."""
        if (file := self.source.file) is None:
            raise ImageError(
                f"{self.id!r} was added from memory, so the index has no file for it. "
                "Pass its picture as `image`."
            )
        if not self.source.is_there():
            raise ImageError(
                f"The original of {self.id!r} is no longer at {file}. "
                "If its folder has moved, run `tgir index` on the new one with --moved-from."
            )
        return self.source.with_indexed_size(self.size).image
