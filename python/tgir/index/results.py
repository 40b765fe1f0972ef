"""What an index answers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tgir.pictures.boxes import Box
from tgir.search.query import Hit
from tgir.sources.remote.address import Place


@dataclass(frozen=True)
class Duplicate:
    """One picture of a group. Its first is no crop, and has the most pixels within its frame."""

    id: str
    caption: str
    kind: Literal["first", "copy", "crop", "uncropped", "possible"]
    of: str | None = None
    """The earlier member of which it is a copy, a crop, or an uncropped version."""
    agreement: float | None = None
    """The correlation of their fine detail, up to 1. Stains lower it."""
    box: Box | None = None
    """Where a crop lies in `of`."""


@dataclass(frozen=True)
class Holding:
    """Whether an archive already holds a print."""

    answer: Literal["held", "same view", "no"]
    hits: list[Hit]
    """The records that show it: the same exposure first, and then the same place or object."""


@dataclass(frozen=True)
class Comparison:
    """What one recipe makes of the queries of `Index.compare`."""

    rankings: list[list[str]]
    """For each query, the ids, best first. A query with no box is itself left out."""
    bytes_per_image: int


@dataclass(frozen=True)
class Failure:
    """A picture that could not be read."""

    id: str
    reason: str


@dataclass
class Report:
    """What `Index.add` or `sync` did with each record, or in a dry run would do."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    failed: list[Failure] = field(default_factory=list)
    removed: int = 0
    missing: list[str] = field(default_factory=list)
    """The ids that are still indexed from a collection's folder, without their files."""
    removed_ids: list[str] = field(default_factory=list, compare=False)
    stripped: list[str] = field(default_factory=list, compare=False)
    """The ids that lost their row, and with it what a catalogue gave them."""
    withdrawn: list[str] = field(default_factory=list, compare=False)
    """The collection's ids that stayed out, as they were removed by name."""
    uncaptioned: list[str] = field(default_factory=list, compare=False)
    """Those that have no caption though their files do. `redo` takes it."""
    unmatched: list[str] = field(default_factory=list, compare=False)
    """Those that have lost their own row, and were not given a looser one. `rematch` gives it."""
    seconds: dict[str, float] = field(default_factory=dict, compare=False)
    """Time by stage. It is summed over threads. On a GPU, the networks' is the device's."""

    @property
    def total(self) -> int:
        return self.added + self.updated + self.unchanged + len(self.failed)


@dataclass(frozen=True)
class Info:
    """What `tgir info` shows."""

    path: Path
    format: int
    preset: str
    images: int
    captioned: int
    fields: list[str]
    roots: list[Place]
    bytes_per_image: int
    """What a search by picture holds in memory, and scans."""
    vector_bytes_per_image: int
    """What is stored, from which that is derived."""
    bytes_on_disk: int
    deferred: int
    """How many records wait for `Index.catch_up`."""
    failed: list[Failure]
    """The pictures that could not be read when they were last tried."""


@dataclass(frozen=True)
class Verification:
    """What `Index.verify` found, and mended."""

    records: int
    mended: list[str]
    faults: list[str]
    """The damage that remains, each with its remedy."""
    damaged: list[str]
    """The ids that those faults touch."""

    @property
    def ok(self) -> bool:
        return not self.faults
