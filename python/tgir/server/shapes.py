"""What the API takes and answers. These make its OpenAPI description. No path appears in any."""

from typing import Annotated, Any, Literal, Self

from fastapi import Query
from pydantic import BaseModel, Field

import tgir
from tgir.index.alignment import Affine
from tgir.pictures.boxes import Box
from tgir.search import query
from tgir.search.verdicts import MatchName

Responses = dict[int | str, dict[str, Any]]
Id = Annotated[str, Query(description="A record's id.")]
QueryId = Annotated[str | None, Query(description="Find pictures like this record.")]
Where = Annotated[
    list[str],
    Query(
        default_factory=list,
        max_length=100,
        description="FIELD=VALUE, FIELD=FIRST..LAST, FIELD~PART or FIELD!=VALUE. "
        "Different fields must all match; a repeated one, either value.",
    ),
]
Marked = Annotated[
    list[str],
    Query(
        default_factory=list,
        max_length=query.MOST_EXAMPLES,
        description="Records' ids, as examples.",
    ),
]
Words = Annotated[
    str | None, Query(description="Words to search for, or to point at a thing in the picture.")
]
Without = Annotated[str | None, Query(description="Things to keep out, with commas between them.")]
Sort = Annotated[
    str | None, Query(description="FIELD or -FIELD: the order of the hits that are not weak.")
]
BoxText = Annotated[
    str | None, Query(description="X0,Y0,X1,Y1: a region, in pixels of the upright picture.")
]
Using = Annotated[query.Using | None, Query(description="Use only one. By default, both.")]
AtLeast = Annotated[MatchName, Query(description="Only hits whose `match` is this sure.")]
Wait = Annotated[bool, Query(description="If false, a slow picture gives 202 for now.")]
Start = Annotated[int, Query(ge=0, le=2**53, description="How many to pass over.")]


def how_many(most: int) -> Any:
    """The bounds of a `k` or a `count`."""
    return Query(ge=1, le=most, description="How many to give.")


class Refusal(BaseModel):
    error: str = Field(description="The cause, and the remedy.")


class Health(BaseModel):
    status: Literal["ok", "originals missing"] = Field(
        description="Without its originals, it still searches, but shows no pictures."
    )
    images: int


class FieldInfo(BaseModel):
    name: str = Field(description="As `where` takes it.")
    label: str = Field(description="As the catalogue spells it.")
    kind: str = Field(description="text, list, date or number.")

    @classmethod
    def showing(cls, field: tgir.FieldInfo, **more: Any) -> Self:
        return cls(name=field.name, label=field.label, kind=field.kind, **more)


class Collection(BaseModel):
    name: str
    title: str
    credit: str
    images: int
    fields: list[str] = Field(description="The metadata fields that `where` takes.")
    field_info: list[FieldInfo] = Field(description="The same, the most useful first.")
    can_locate: bool = Field(description="Whether words can point into a picture.")
    can_find_duplicates: bool
    can_zoom: bool = Field(description="Whether pictures over 1,600 px are served, as tiles.")
    max_k: int
    max_hits: int = Field(description="The most that `start` passes over, or a CSV holds.")
    max_marked: int = Field(description="The most ids in `like`, and in `unlike`.")
    max_upload_mb: float
    upload_types: list[str] | None = Field(
        description="The media types that an upload may have. Null for all that tgir indexes."
    )


class Record(BaseModel):
    id: str
    caption: str
    metadata: dict[str, Any]
    size: tuple[int, int] = Field(description="Width and height of the upright picture.")

    @classmethod
    def showing(cls, record: tgir.StoredRecord, **more: Any) -> Self:
        shown = {name: getattr(record, name) for name in Record.model_fields}
        return cls(**shown | more)


class Entry(FieldInfo):
    is_facet: bool
    terms: list[str] = Field(description="The value, as the separate terms that a filter matches.")


class Lettering(BaseModel):
    text: str
    box: Box


class Details(Record):
    entries: list[Entry] = Field(description="The metadata, the most useful first.")
    lettering: list[Lettering] = Field(description="The words that were read in the picture.")
    frame: Box = Field(description="The photograph within the scan, which is what is searched.")


class Records(BaseModel):
    total: int
    records: list[Record]


class Hit(Record):
    score: float = Field(description="Higher is better. Scores compare within one search.")
    box: Box | None = Field(description="The region that matched, if one stands out.")
    match: MatchName = Field(description="How sure it is, strongest first.")
    why: str = Field(description="That, as a short sentence for a reader.")
    corrected: dict[str, str] = Field(description="Each misspelt word, and what was found for it.")


class Hits(BaseModel):
    hits: list[Hit]


class Location(BaseModel):
    size: tuple[int, int]
    area: Box = Field(description="The part of the picture that `grid` covers.")
    grid: list[list[float]] = Field(description="The heatmap's rows, from 0 to 1.")
    peak: tuple[int, int]
    focus: Box = Field(description="The part that a search with these words describes.")
    found: bool = Field(description="False if the picture does not seem to show the thing.")


class Value(BaseModel):
    value: str
    count: int


class Bin(BaseModel):
    first: int
    last: int
    count: int


class Facet(FieldInfo):
    values: list[Value] = Field(description="The commonest terms, unless it is a date.")
    histogram: list[Bin] = Field(description="A date's spans of years.")


class Alignment(BaseModel):
    map: Affine | None = Field(
        description="(a, b, c, d, e, f) takes (x, y) to (ax + by + c, dx + ey + f). "
        "Null, unless the two show the same thing."
    )


class Member(Record):
    kind: str = Field(description="first, copy, crop or uncropped.")
    of: str | None = Field(description="The member of which it is that kind of version.")
    agreement: float | None
    box: Box | None = Field(description="Where a crop lies in `of`.")


class Duplicates(BaseModel):
    ready: bool = Field(description="False while the groups are being found. Ask again.")
    total: int = 0
    groups: list[list[Member]] = []
