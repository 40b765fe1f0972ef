"""A record as the database holds it."""

import itertools
from collections.abc import Mapping, Sequence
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
    """A word that OCR has read in a picture, with its box."""

    text: str
    box: Box
    line: int
    """A number that the words of one line share."""


@dataclass(frozen=True)
class Provenance:
    """Who gave a record's caption and each of its fields. If nothing says, a catalogue did."""

    caption: Author = "catalogue"
    fields: Mapping[str, Author] = field(default_factory=dict)
    """Who gave each field. This also names a catalogue's field that a program has taken away."""
    digests: Mapping[str, str] | None = None
    """A hash of each cell of the record's row as last read, or None while it is just that row.

    It is empty if a program has changed wording that came from the file, with no row.
    """
    disputes: Disputes = field(default_factory=dict)

    def of_field(self, name: str) -> Author:
        """Return who gave a field its value."""
        return self.fields.get(name, "catalogue")


@dataclass(frozen=True)
class StoredRecord:
    """A record as the index holds it, as `Index.get` and `Index.records` return it.

    Attributes:
        id: The record's name, which is unique in its index.
        caption: The text that describes the picture. It may be empty.
        metadata: The record's fields, by name.
        source: Where the picture came from.
        size: The upright picture's width and height, in pixels.
        deferred: Whether the vectors are still guided by an earlier caption.
        blank: Whether the picture shows nothing, so that searches put it last.
        provenance: Who gave the caption and each field.
        stated_frame: The frame that the record was given, if it was given one.
        frame: The part of the scan that is described, in pixels. Only `Index.get` fills it in.
        lettering: The words in the picture, or None until `Index.read_lettering` has read it.
        prints: The box of each print on the scan, in pixels. For an ordinary scan, `Index.get`
            gives its frame as the only one, and other calls give none.
        has_stated_prints: Whether the record was given its prints.
    """

    id: str
    caption: str
    metadata: dict[str, Any]
    source: Source
    size: tuple[int, int]
    deferred: bool = False
    blank: bool = False
    provenance: Provenance = field(default_factory=Provenance, compare=False, repr=False)
    stated_frame: Box | None = None
    frame: Box | None = field(default=None, compare=False)
    lettering: tuple[Word, ...] | None = None
    prints: tuple[Box, ...] = field(default=(), compare=False)
    has_stated_prints: bool = False

    @property
    def stated_prints(self) -> tuple[Box, ...]:
        """The prints that the record was given, if it was given any."""
        return self.prints if self.has_stated_prints else ()

    @property
    def stated_picture(self) -> Box | None:
        """The part of the scan that is stated to be its picture: its frame, or its only print."""
        return self.stated_frame or (self.prints[0] if len(self.stated_prints) == 1 else None)

    @property
    def picture_count(self) -> int:
        """How many pictures are described: the scan, and each print if there are several."""
        return 1 + len(self.prints) if len(self.prints) > 1 else 1

    @property
    def lettered_lines(self) -> list[str]:
        """The picture's lettering, as a string for each line."""
        lines = itertools.groupby(self.lettering or (), lambda word: word.line)
        return [" ".join(word.text for word in words) for _, words in lines]

    def original(self) -> Path | Source:
        """Return the original picture, in a form that any call which takes an image accepts.

        Returns:
            The path of a local file, or the source of a remote one.

        Raises:
            ImageError: The picture was added from memory, or its file has gone.
        """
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


def captions_by_picture(records: Sequence[StoredRecord]) -> list[str]:
    """Return each record's caption once for each picture, as a scan's prints share its caption."""
    return [record.caption for record in records for _ in range(record.picture_count)]
