"""The API's parameters and answers, from which /openapi.json is made.

The docstrings and descriptions here are read by the API's users, and the classes' names are those
of the schemas in their generated clients. No answer holds a path.
"""

from dataclasses import asdict
from typing import Annotated, Any, Literal, Self

from fastapi import Query
from pydantic import BaseModel, Field

import tgir
from tgir.index.alignment import Affine
from tgir.pictures.boxes import Box
from tgir.search import request
from tgir.search.interpreting import ChipKind
from tgir.search.results import Alteration
from tgir.search.verdicts import MatchName

Responses = dict[int | str, dict[str, Any]]
Id = Annotated[str, Query(description="A record's id.")]
QueryId = Annotated[str | None, Query(description="The id of a record to use as the query.")]
Where = Annotated[
    list[str],
    Query(
        default_factory=list,
        max_length=100,
        description="A filter: FIELD=VALUE, FIELD=FIRST..LAST, FIELD~PART or FIELD!=VALUE. "
        "FIELD= alone asks for a missing value. FIELD may also be `id`, or one of the roles "
        "`date`, `creator`, `place` and `subject`. "
        "A record must match every field, and for a repeated field any one of its values.",
    ),
]
Marked = Annotated[
    list[str],
    Query(
        default_factory=list,
        max_length=request.MOST_EXAMPLES,
        description="The id of an example that is wanted (`like`) or is not (`unlike`).",
    ),
]
Words = Annotated[
    str | None, Query(description="Words to search for, or to point at a thing in the picture.")
]
Without = Annotated[str | None, Query(description="Things to keep out, separated by commas.")]
Sort = Annotated[
    str | None, Query(description="Sort the hits that are not weak by FIELD, or by -FIELD.")
]
BoxText = Annotated[
    str | None, Query(description="A region, as X0,Y0,X1,Y1 in pixels of the upright picture.")
]
Using = Annotated[request.Using | None, Query(description="Use only this evidence, and not both.")]
AtLeast = Annotated[MatchName, Query(description="Keep hits whose `match` is at least this sure.")]
Examples = Annotated[bool, Query(description="If true, the records in `like` come first.")]
ThumbnailSize = Annotated[Literal["small", "large"], Query(description="Up to 480 or 1,600 px.")]
Wait = Annotated[bool, Query(description="If false, answer 202 while a slow picture is made.")]
Start = Annotated[int, Query(ge=0, le=2**53, description="How many results to skip.")]


def how_many(most: int) -> Any:
    """Declare a query parameter such as `k` or `count`, which runs from 1 to `most`."""
    return Query(ge=1, le=most, description="How many results to return.")


class Refusal(BaseModel):
    """The answer to a request that failed."""

    error: str = Field(description="What went wrong, and what to do about it.")
    detail: str | None = Field(None, description="More in English, if `error` is not in English.")


class Health(BaseModel):
    """The state of the server, and the number of pictures that it shows."""

    status: Literal["ok", "originals missing"] = Field(
        description="Without its originals, the server still searches, but shows no pictures."
    )
    images: int


class NamedField(BaseModel):
    """A metadata field's name and type."""

    name: str = Field(description="The field's name, as `where` and `sort` take it.")
    label: str = Field(description="The field's name, as the catalogue spells it.")
    kind: str = Field(description="The field's type: text, list, date or number.")
    heading: str = Field(description="The field's name, as a reader should see it.")


class FieldInfo(NamedField):
    """A metadata field, or a role that joins several."""

    role: str | None = Field(description="Its role, if that is date, creator, place or subject.")


class Link(BaseModel):
    """One of the archive's own links."""

    label: str
    url: str


class Collection(BaseModel):
    """What the collection holds, and this server's features and limits."""

    name: str
    title: str
    credit: str
    has_logo: bool = Field(description="Whether the archive's logo is served, at /logo.")
    colour: str = Field(description="The archive's colour, such as #1d5a8a, or nothing.")
    links: list[Link] = Field(description="The links for the foot of the page.")
    images: int
    fields: list[str] = Field(description="The metadata fields that `where` takes.")
    field_info: list[FieldInfo] = Field(description="Those fields, with the most useful first.")
    can_locate: bool = Field(description="Whether words can point into a picture.")
    can_find_duplicates: bool
    can_review: bool = Field(description="Whether it suggests values for records with empty roles.")
    can_zoom: bool = Field(description="Whether pictures over 1,600 px are served, as tiles.")
    max_k: int
    max_hits: int = Field(description="The greatest `start`, and the greatest `k` for a CSV file.")
    max_marked: int = Field(description="The most ids in `like`, and in `unlike`.")
    max_upload_mb: float
    upload_types: list[str] | None = Field(
        description="The media types that an upload may have. Null for all that tgir indexes."
    )


class Record(BaseModel):
    """One picture with its caption and metadata."""

    id: str
    caption: str
    metadata: dict[str, Any]
    size: tuple[int, int] = Field(description="The upright picture's width and height in pixels.")
    date: str = Field(description="Its cells with the role `date`, which may be none.")
    creator: str = Field(description="Its cells with the role `creator`.")
    link: str | None = Field(description="Its address in the archive's own catalogue.")


class Entry(NamedField):
    """One metadata field of a record, with its value."""

    is_facet: bool = Field(description="Whether it, or its role, suits browsing.")
    terms: list[str] = Field(description="The value, as the separate terms that a filter matches.")


class Lettering(BaseModel):
    """Text that was read in a picture by OCR, with its box in pixels."""

    text: str
    box: Box


class Details(Record):
    """A record in full."""

    entries: list[Entry] = Field(description="The metadata, the most useful first.")
    links: list[Link] = Field(description="The archive's links that are about this record.")
    lettering: list[Lettering] = Field(description="The words that were read in the picture.")
    frame: Box = Field(description="The photograph within the scan, which is what is searched.")
    prints: list[Box] = Field(description="Each print on the scan. An ordinary scan has one.")


class Records(BaseModel):
    """One page of records, and the number that pass the filter in all."""

    total: int
    records: list[Record]


class Theme(BaseModel):
    """A group of pictures that show similar things."""

    name: str = Field(description="Words that find them. It is empty if their records have none.")
    records: list[Record] = Field(description="The most typical few.")


class Overview(BaseModel):
    """What the collection holds, at a glance."""

    records: list[Record] = Field(description="A varied choice.")
    themes: list[Theme]


class Hit(Record):
    """A record that a search found."""

    score: float = Field(description="Higher is better. Scores compare within one search.")
    box: Box | None = Field(description="The region that matched, if one stands out.")
    match: MatchName = Field(description="How sure the match is, from copy down to weak.")
    why: str = Field(description="The reason for the match, as a short sentence for a reader.")
    corrected: dict[str, str] = Field(description="Each misspelt word, and what was found for it.")
    alterations: list[Alteration] = Field(description="How a copy differs from the query.")


class Chip(BaseModel):
    """One part of a request, which a reader can remove."""

    kind: ChipKind
    label: str = Field(description="The part itself, such as Mayo or before 1930.")
    text: str = Field(
        description="The request without this part, which may be empty. "
        "A phrase only loses its quotation marks."
    )


class Period(BaseModel):
    """A span of time, with both ends included. Each is a year, an ISO month or day, or null."""

    first: int | str | None
    last: int | str | None


class Reading(BaseModel):
    """How the text of a search was read."""

    text: str
    words: str = Field(description="What was searched for. It is empty if there was only the rest.")
    phrases: list[str] = Field(description="The quoted words, which a record must hold in a row.")
    either: list[str] = Field(description="The alternatives in `words`, if there are several.")
    without: list[str]
    period: Period | None
    chips: list[Chip] = Field(description="All the parts. Empty if the text was taken as typed.")

    @classmethod
    def from_request(cls, request: tgir.Request) -> Self:
        """Build the answer from what `Index.interpret` gives."""
        period = request.period and {"first": request.period.low, "last": request.period.high}
        return cls.model_validate(asdict(request) | {"period": period})


class Hits(BaseModel):
    """The hits of a search, in order."""

    hits: list[Hit]
    reading: Reading | None = Field(description="How `text` was read. Null if there was none.")


class Location(BaseModel):
    """Where some words point in a picture. Boxes and points are in the picture's pixels."""

    size: tuple[int, int]
    area: Box = Field(description="The part of the picture that `grid` covers.")
    grid: list[list[float]] = Field(description="The heatmap's rows, with values from 0 to 1.")
    peak: tuple[int, int]
    focus: Box = Field(description="The part that a search with these words describes.")
    found: bool = Field(description="False if the picture does not seem to show the thing.")


class Value(BaseModel):
    """One value of a field, and the number of records that have it."""

    value: str
    count: int


class Bin(BaseModel):
    """A span of years, and the number of records whose dates overlap it."""

    first: int
    last: int
    count: int


class Facet(FieldInfo):
    """A field to filter by, with counts of its values or years."""

    values: list[Value] = Field(description="The commonest terms, unless the field is a date.")
    histogram: list[Bin] = Field(description="The spans of years, if the field is a date.")


class Matches(BaseModel):
    """The number of a search's matches, and their facets."""

    total: int = Field(description="If it equals `k`, there may be more.")
    k: int = Field(
        description="The `k` with which a CSV file or a manifest has just these matches."
    )
    facets: list[Facet]


class Alignment(BaseModel):
    """How one record's picture lies over another's."""

    map: Affine | None = Field(
        description="(a, b, c, d, e, f) takes (x, y) to (ax + by + c, dx + ey + f). "
        "Null, unless the two show the same thing."
    )


class Member(Record):
    """A record in a group of duplicates."""

    kind: str = Field(description="How it relates to `of`: first, copy, crop or uncropped.")
    of: str | None = Field(description="The id of the member that this one was traced to.")
    agreement: float | None
    box: Box | None = Field(description="Where a crop lies in the picture of `of`, in pixels.")
    alterations: list[Alteration] = Field(description="How it differs from the picture of `of`.")
    print: Box | None = Field(description="Which print it is, if its scan has several.")


class Duplicates(BaseModel):
    """One page of the groups of duplicates, and the number of groups in all."""

    ready: bool = Field(description="False while the groups are being found. Ask again.")
    total: int = 0
    groups: list[list[Member]] = []


class Suggestion(BaseModel):
    """A value that a record could take."""

    role: str = Field(description="title, date, place or subject.")
    value: str
    sure: bool
    why: str
    sources: list[Record] = Field(
        description="The records that it comes from, the strongest first."
    )
    cells: dict[str, str] = Field(description="The value under the catalogue's own headers.")
    print: Box | None = Field(description="Which print it is about, if the scan has several.")


class Draft(Record):
    """A record with empty roles, and what is suggested for them."""

    roles: list[str] = Field(description="The roles that it lacks.")
    series: int = Field(description="A number that the scans of one place or sequence share.")
    suggestions: list[Suggestion]


class Drafts(BaseModel):
    """One page of the records with empty roles, and the number of those in all."""

    total: int
    drafts: list[Draft]
