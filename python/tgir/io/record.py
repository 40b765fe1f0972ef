"""One picture, as it is handed to an index."""

import json
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from tgir.errors import InputError, explain
from tgir.io.images import ImageSource


@dataclass(frozen=True, eq=False)
class Record:
    """A picture with its caption and metadata.

    If `id` is already indexed, a caption or metadata of None keeps the stored one; "" and {}
    clear them.
    """

    id: str
    image: ImageSource = field(repr=False)
    caption: str | None = None
    metadata: Mapping[str, Any] | None = None
    _: KW_ONLY
    page: int = 0
    """The frame of a multi-page file, from 0."""
    root: Path | None = None
    """The collection's folder, which holds `image`. An id belongs to one root."""

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or not self.id:
            raise InputError(f"A record's id is a string that is not empty, not {self.id!r}.")
        if not isinstance(self.caption, str | None):
            raise InputError(f"The caption of {self.id!r} is not a string or None.")
        if not isinstance(self.page, int) or self.page < 0:
            raise InputError(f"The page of {self.id!r} is not a whole number from 0 up.")
        metadata = {} if self.metadata is None else self.metadata
        if not isinstance(metadata, Mapping) or not all(isinstance(key, str) for key in metadata):
            raise InputError(f"The metadata of {self.id!r} is not a mapping with string keys.")
        try:
            fields = [self.id, self.caption, dict(metadata)]
            json.dumps(fields, ensure_ascii=False, allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Record {self.id!r} cannot be stored: {explain(error)}. "
                "Use valid Unicode text, numbers, booleans and lists."
            ) from error
