"""One picture, as it is handed to an index."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal

from tgir.catalogue.choices import CatalogueEntry
from tgir.catalogue.objects import DEEPEST_METADATA
from tgir.errors import InputError, explain
from tgir.pictures.boxes import Box, as_box
from tgir.pictures.images import ImageSource
from tgir.pictures.prints import as_prints
from tgir.sources.kinds import kind_of
from tgir.sources.remote.address import Place, is_address, place_of
from tgir.sources.source import Source

MOST_ID_LETTERS, MOST_CAPTION_LETTERS, MOST_METADATA_LETTERS = 10_000, 100_000, 1_000_000

Author = Literal["caller", "catalogue", "file"]


@dataclass(frozen=True, eq=False)
class Record:
    """A picture with its caption and metadata, as `Index.add` takes it.

    If `id` is already indexed, a caption or metadata of None keeps the stored one; "" and {} clear
    them.

    Attributes:
        id: The name by which the index knows it.
        image: A path, a picture in memory, or an object's address, such as "s3://bucket/a.tif".
        caption: The words that describe it.
        metadata: Its fields by name, as values that JSON can hold.
        page: The frame of a file of several pages, counted from 0.
        root: The folder of its collection, which holds `image`. An id belongs to one root.
        author: Who gives the caption and metadata. A None from a catalogue or a file takes back
            what that author gave before.
        frame: The photograph within the scan, as (x0, y0, x1, y1) in pixels. None keeps a frame
            that was stated earlier, and () has it found again.
        prints: The box of each print on an album page, in pixels. One box says that the scan is one
            picture. None keeps any that were stated earlier, and () has them found again.
        entry: The rows and columns that gave it its wording. Only tgir's own readers set this.

    Raises:
        InputError: A value is of the wrong type, is too long, or cannot be stored as JSON.

    Example:
        >>> record = Record("F-0001", "scans/a.tif", "A tram depot", {"year": 1931})
        >>> record.file.name
        'a.tif'
    """

    id: str
    image: ImageSource = field(repr=False)
    caption: str | None = None
    metadata: Mapping[str, Any] | None = None
    _: KW_ONLY
    page: int = 0
    root: Place | None = None
    author: Author = "caller"
    frame: Box | tuple[()] | None = None
    prints: Sequence[Box] | None = None
    entry: CatalogueEntry | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or not self.id:
            raise InputError(f"A record's id is a string that is not empty, not {self.id!r:.80}.")
        if len(self.id) > MOST_ID_LETTERS:
            raise InputError(
                f"An id has at most {MOST_ID_LETTERS:,} characters. Shorten {self.id!r:.80}."
            )
        if not isinstance(self.caption, str | None):
            raise InputError(f"The caption of {self.id!r} is not a string or None.")
        if len(self.caption or "") > MOST_CAPTION_LETTERS:
            raise InputError(
                f"The caption of {self.id!r} is over {MOST_CAPTION_LETTERS:,} characters. "
                "Shorten it."
            )
        if not isinstance(self.page, int) or self.page < 0:
            raise InputError(f"The page of {self.id!r} is not a whole number from 0 up.")
        if is_address(self.image):
            object.__setattr__(self, "image", _object_at(str(self.image), self.page))
        elif isinstance(self.image, Source):
            object.__setattr__(self, "image", self.image.image)
        if self.frame is not None and not (isinstance(self.frame, tuple | list) and not self.frame):
            object.__setattr__(self, "frame", as_box(self.frame))
        if self.prints is not None:
            object.__setattr__(self, "prints", as_prints(self.prints))
        metadata = {} if self.metadata is None else self.metadata
        if not isinstance(metadata, Mapping) or not all(isinstance(key, str) for key in metadata):
            raise InputError(f"The metadata of {self.id!r} is not a mapping with string keys.")
        if excess := _excess(metadata):
            raise InputError(f"The metadata of {self.id!r} is {excess}. Store less of it.")
        try:
            fields = [self.id, self.caption, dict(metadata)]
            json.dumps(fields, ensure_ascii=False, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Record {self.id!r} cannot be stored: {explain(error)}. "
                "Use valid Unicode text, numbers, booleans and lists."
            ) from error

    @property
    def is_remote(self) -> bool:
        """Whether its picture is on another machine, such as an object store or a IIIF server."""
        return isinstance(self.image, Source) and self.image.is_remote

    @property
    def file(self) -> Place | None:
        """The path or address of its picture, or None if that is in memory."""
        if isinstance(self.image, Source):
            return self.image.file
        return Path(self.image) if isinstance(self.image, str | os.PathLike) else None


def _object_at(address: str, page: int) -> Source:
    file = place_of(address)
    kind = kind_of(file.parent)
    if not kind.has_files:
        raise InputError("A record's image is not fetched from the web. Use tgir.read_iiif.")
    return kind(file.parent, file.name, page)


def _excess(metadata: Mapping[str, Any]) -> str | None:
    """Return words for the limit on length or depth that metadata passes, or None if it fits.

    The search stops at the limit, so a huge or cyclic value costs little.
    """
    level: list[Any] = [dict(metadata)]
    letters = 0
    for _ in range(DEEPEST_METADATA + 1):
        deeper: list[Any] = []
        for value in level:
            is_nest = isinstance(value, dict | list | tuple)
            letters += len(value) if is_nest or isinstance(value, str) else 0
            if letters > MOST_METADATA_LETTERS:
                return f"over {MOST_METADATA_LETTERS:,} characters"
            if is_nest:
                deeper += [*value, *value.values()] if isinstance(value, dict) else value
        if not (level := deeper):
            return None
    return f"nested over {DEEPEST_METADATA} deep"
