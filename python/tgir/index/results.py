"""The values that the methods of `Index` return, apart from hits."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tgir.pictures.boxes import Box
from tgir.search.results import Alteration, Hit
from tgir.sources.remote.address import Place


@dataclass(frozen=True)
class Duplicate:
    """One picture in a group that comes from a single exposure."""

    id: str
    caption: str
    kind: Literal["first", "copy", "crop", "uncropped", "possible"]
    """How it relates to the member `of`. The first is no crop, and has the most pixels."""
    of: str | None = None
    """The earlier member of which it is a copy, a crop, or an uncropped version."""
    agreement: float | None = None
    """The correlation of the two pictures' fine detail, up to 1. Stains lower it."""
    box: Box | None = None
    """Where a crop lies in `of`, in pixels."""
    alterations: tuple[Alteration, ...] = ()
    """How it differs from `of`: any of "mirrored", "turned" and "negative"."""
    print: Box | None = None
    """Which print it is, in pixels, if its scan has several."""


@dataclass(frozen=True)
class Holding:
    """The answer to whether an archive already holds a print."""

    answer: Literal["held", "same view", "no"]
    """Whether it has the same exposure, only the same place or object, or neither."""
    hits: list[Hit]
    """The records that show it: the same exposure first, and then the same place or object."""
    prints: list["Holding"] = field(default_factory=list)
    """The answer for each print, if the scan has several. The scan's own is then the best one."""
    box: Box | None = None
    """Where such a print lies on its scan, in pixels."""


@dataclass(frozen=True)
class Comparison:
    """What one recipe makes of the queries of `Index.compare`."""

    rankings: list[list[str]]
    """For each query, the ids from best to worst. A query with no box is itself left out."""
    bytes_per_image: int
    """How many bytes a search with this recipe scans for each picture."""


@dataclass(frozen=True)
class Failure:
    """A picture that could not be read, with a reason that suits its owner."""

    id: str
    reason: str


@dataclass
class Report:
    """What a run did with its records, or in a dry run would do."""

    added: int = 0
    """How many records are new."""
    updated: int = 0
    """How many have a new picture, caption or metadata."""
    unchanged: int = 0
    """How many were already as the run has them."""
    failed: list[Failure] = field(default_factory=list)
    """The pictures that could not be read."""
    removed: int = 0
    """How many records were removed."""
    missing: list[str] = field(default_factory=list)
    """The ids that are still indexed from a collection's folder, though their files have gone."""
    removed_ids: list[str] = field(default_factory=list, compare=False)
    """The ids of the records that were removed."""
    stripped: list[str] = field(default_factory=list, compare=False)
    """The ids that lost their row, and with it what a catalogue gave them."""
    withdrawn: list[str] = field(default_factory=list, compare=False)
    """The collection's ids that stayed out, as they were removed by name or after an edit."""
    uncaptioned: list[str] = field(default_factory=list, compare=False)
    """The ids that have no caption though their files do. The option `redo` takes those."""
    unmatched: list[str] = field(default_factory=list, compare=False)
    """The ids that have lost their own row, and were refused a looser one. See `rematch`."""
    too_small: list[str] = field(default_factory=list, compare=False)
    """The ids whose IIIF servers sent fewer pixels than the networks take. Each run asks again."""
    seconds: dict[str, float] = field(default_factory=dict, compare=False)
    """The time for each stage, summed over threads. On a GPU, a network's is the device's time."""

    @property
    def total(self) -> int:
        """How many records were added, updated or unchanged, or failed."""
        return self.added + self.updated + self.unchanged + len(self.failed)


@dataclass(frozen=True)
class Info:
    """An index's counts and sizes, as `tgir info` shows them."""

    path: Path
    """The index's folder."""
    format: int
    """The version of the format in which it is stored."""
    preset: str
    """The name of its recipe."""
    images: int
    """How many records it holds."""
    captioned: int
    """How many of those have a caption."""
    fields: list[str]
    """The names of the metadata fields."""
    roots: list[Place]
    """The folders and addresses that its originals came from."""
    bytes_per_image: int
    """How many bytes a search by picture holds in memory, and scans, for each record."""
    vector_bytes_per_image: int
    """How many bytes of vectors are stored for each record."""
    bytes_on_disk: int
    """The size of the whole folder. A view gives that of its own records' vectors."""
    deferred: int
    """How many records wait for `Index.catch_up`."""
    failed: list[Failure]
    """The pictures that could not be read when they were last tried."""
    unread_dates: int = 0
    """How many cells of the date role were not understood, and so pass no filter by date."""
    unread_date_examples: list[str] = field(default_factory=list)
    """The commonest of those cells."""


@dataclass(frozen=True)
class Verification:
    """What `Index.verify` found, and what it mended."""

    records: int
    """How many records were checked."""
    mended: list[str]
    """A sentence for each repair that was made."""
    faults: list[str]
    """The damage that remains, each with its remedy."""
    damaged: list[str]
    """The ids of the records that those faults touch."""

    @property
    def ok(self) -> bool:
        """Whether no damage remains."""
        return not self.faults
