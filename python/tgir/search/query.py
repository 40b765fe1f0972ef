"""A search's arguments, what the database says of them, and its answers."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np

from tgir.arrays import Ints
from tgir.errors import InputError
from tgir.io.boxes import Box, inside
from tgir.io.images import ImageSource
from tgir.localise.heatmap import Heatmap
from tgir.localise.text import require_words
from tgir.search.text import terms
from tgir.search.verdicts import MATCHES, MatchName
from tgir.store import Filter, Postings, Reader, StoredRecord
from tgir.store.keywords import are_common_together

Using: TypeAlias = Literal["picture", "catalogue"]
Reading = Callable[[], AbstractContextManager[Reader]]


def require_page(**numbers: object) -> None:
    """For `start` and `count`."""
    for name, number in numbers.items():
        if not isinstance(number, Integral) or not 0 <= int(number) < 2**63:
            raise InputError(f"{name} is a whole number from 0 up, not {number!r}.")


@dataclass(frozen=True)
class Query:
    """The arguments of `Index.search`, which the command line and HTTP also end in."""

    image: ImageSource | None = None
    id: str | None = None
    box: Box | None = None
    text: str | None = None
    where: Filter = field(default_factory=Filter)
    k: int = 10
    rerank: bool = True
    using: Using | None = None
    at_least: MatchName = "weak"

    @classmethod
    def of(cls, given: object, shared: Mapping[str, Any]) -> Self:
        """From one of `search_many`'s mappings, with `shared` for the keys that it lacks."""
        names = [each.name for each in fields(cls)]
        if not isinstance(given, Mapping) or not set(given) <= set(names):
            what = list(given) if isinstance(given, Mapping) else type(given).__name__
            raise InputError(
                f"A query is a mapping with some of the keys {', '.join(names)}, not {what}."
            )
        arguments = {**shared, **given}
        arguments["where"] = Filter.of(arguments["where"])
        return cls(**arguments)

    @property
    def has_picture(self) -> bool:
        return self.image is not None or self.id is not None

    @property
    def is_region(self) -> bool:
        return self.has_picture and (self.box is not None or self.text is not None)

    def __post_init__(self) -> None:
        if not isinstance(self.k, Integral) or self.k < 1:
            raise InputError(f"k is a whole number from 1 up, not {self.k!r}.")
        if not isinstance(self.at_least, str) or self.at_least not in MATCHES:
            raise InputError(f"at_least is one of {', '.join(MATCHES)}, not {self.at_least!r:.80}.")
        if not isinstance(self.using, str | None) or self.using not in (None, *get_args(Using)):
            raise InputError(f"using is 'picture' or 'catalogue', not {self.using!r:.80}.")
        if self.using == "catalogue" and (self.image is not None or self.is_region):
            raise InputError(
                "The catalogue alone is searched by `text`, or by a whole record's `id`."
            )
        if self.image is not None and self.id is not None:
            raise InputError("Search by `image` or by `id`, not both.")
        if self.box is not None and not self.has_picture:
            raise InputError("A box is a region of a picture. Give `image` or `id` too.")
        if not self.has_picture and self.text is None and not self.where:
            raise InputError(
                "There is nothing to search for. Give `image`, `id`, `text` or `where`."
            )


@dataclass(frozen=True, eq=False)
class Lookup:
    """A query, with all that it needs from the database. Pictures are known by their keys."""

    query: Query
    text: str | None
    record: StoredRecord | None
    own_keys: Ints
    """That of `record`, if it is to be left out of the hits."""
    picture: StoredRecord | ImageSource | None
    """What the networks must see. A whole stored picture needs none."""
    passing: Ints | None
    visible: Ints | None
    keyword_matches: Sequence[Postings]
    """For each word, the captions that hold it."""
    quoting: Mapping[int, str]
    """The captions that hold all the words in a row."""
    is_captioned: bool
    reading: Reading | None
    """For the stages that ask the catalogue more. It may be at a later commit by then."""

    def as_file(self) -> Self:
        """As if the record's original had been given as `image`."""
        return replace(self, picture=self.record, own_keys=self.own_keys[:0], is_captioned=False)


def look_up(reader: Reader, query: Query, reading: Reading | None = None) -> Lookup:
    """Raises InputError for an id or a field that the index lacks."""
    text = None if query.text is None else require_words(query.text)
    keys = [] if query.id is None else [reader.require_key(query.id)]
    record = next(iter(reader.require_records(keys)), None) if keys else None
    words = terms(text) if text and not query.has_picture and query.using != "picture" else []
    matches = [reader.keyword_matches(word) for word in words]
    may_be_a_name = words and not are_common_together(matches)
    return Lookup(
        query,
        text,
        record,
        own_keys=np.array(keys, np.int64),
        picture=record if record and query.is_region else query.image,
        passing=reader.keys_where(query.where) if query.where and not reader.is_empty() else None,
        visible=reader.visible_keys(),
        keyword_matches=matches,
        quoting=reader.captions_with(" ".join(str(text).split())) if may_be_a_name else {},
        is_captioned=bool(record and record.caption.strip() and not query.is_region),
        reading=reading,
    )


@dataclass(frozen=True)
class Hit:
    """One record that a search found."""

    id: str
    score: float
    """Higher is better. No filter or `k` changes it, but scores compare only within one query."""
    caption: str
    metadata: dict[str, Any]
    box: Box | None = None
    """The region that matched. None for the picture as a whole, or if no place stands out."""
    match: MatchName = "weak"
    """How sure it is: "copy", "same", "named", "likely" or "weak"."""
    why: str = ""
    """That, as a short sentence for a reader."""


@dataclass(frozen=True)
class Location:
    """Where words point in a picture of `size`."""

    size: tuple[int, int]
    area: Box
    """What the heatmap covers: the query's box, or the photograph within the scan."""
    heatmap: Heatmap
    focus: Box
    """What a search with those words describes."""

    @property
    def found(self) -> bool:
        """False if the picture does not seem to show the thing. The heatmap then means nothing."""
        return self.heatmap.found

    @property
    def peak(self) -> tuple[int, int]:
        (x, y), (width, height) = self.heatmap.peak, self.heatmap.size
        left, top, _, _ = inside((x / width, y / height, 1, 1), self.area)
        return int(left), int(top)
