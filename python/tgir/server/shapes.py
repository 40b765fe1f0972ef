"""What the API takes and answers. These make its OpenAPI description. No path appears in any."""

from typing import Annotated, Any, Literal, Self

from fastapi import Query
from pydantic import BaseModel, Field

import tgir
from tgir.io.boxes import Box
from tgir.search import query
from tgir.search.verdicts import MatchName

Id = Annotated[str, Query(description="A record's id.")]
Where = Annotated[
    list[str],
    Query(
        default_factory=list,
        max_length=100,
        description="FIELD=VALUE. Different fields must all match; a repeated one, either value.",
    ),
]
BoxText = Annotated[
    str | None, Query(description="X0,Y0,X1,Y1: a region, in pixels of the upright picture.")
]
Using = Annotated[query.Using | None, Query(description="Use only one. By default, both.")]
AtLeast = Annotated[MatchName, Query(description="Only hits whose `match` is this sure.")]
Start = Annotated[int, Query(ge=0, le=2**53, description="How many to pass over.")]


class Refusal(BaseModel):
    error: str = Field(description="The cause, and the remedy.")


class Health(BaseModel):
    status: Literal["ok", "originals missing"] = Field(
        description="Without its originals, it still searches, but shows no pictures."
    )
    images: int


class Collection(BaseModel):
    name: str
    images: int
    fields: list[str] = Field(description="The metadata fields that `where` takes.")
    can_locate: bool = Field(description="Whether words can point into a picture.")
    can_find_duplicates: bool
    max_k: int
    max_upload_mb: float


class Record(BaseModel):
    id: str
    caption: str
    metadata: dict[str, Any]
    size: tuple[int, int] = Field(description="Width and height of the upright picture.")

    @classmethod
    def showing(cls, record: tgir.StoredRecord, **more: Any) -> Self:
        shown = {name: getattr(record, name) for name in Record.model_fields}
        return cls(**shown | more)


class Details(Record):
    frame: Box = Field(description="The photograph within the scan, which is what is searched.")


class Records(BaseModel):
    total: int
    records: list[Record]


class Hit(Record):
    score: float = Field(description="Higher is better. Scores compare within one search.")
    box: Box | None = Field(description="The region that matched, if one stands out.")
    match: MatchName = Field(description="How sure it is, strongest first.")
    why: str = Field(description="That, as a short sentence for a reader.")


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


class Member(Record):
    kind: str = Field(description="first, copy, crop or uncropped.")
    of: str | None = Field(description="The member of which it is that kind of version.")
    agreement: float | None
    box: Box | None = Field(description="Where a crop lies in `of`.")


class Duplicates(BaseModel):
    ready: bool = Field(description="False while the groups are being found. Ask again.")
    total: int = 0
    groups: list[list[Member]] = []
