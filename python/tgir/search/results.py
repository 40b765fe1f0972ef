"""What a search answers with."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from tgir.arrays import Ints
from tgir.localise.heatmap import Heatmap
from tgir.pictures.boxes import Box, inside
from tgir.search.verdicts import MatchName

Alteration: TypeAlias = Literal["mirrored", "turned", "negative"]
"""A way in which one copy of an exposure differs from another."""


@dataclass(frozen=True)
class Hit:
    """One record that a search found.

    Attributes:
        id: The record's id.
        score: Higher is better. No filter or `k` changes it, but it compares only with the scores
            of the same query.
        caption: The record's caption.
        metadata: The record's fields.
        box: The region that matched, in the scan's pixels. It is None if the picture matched as a
            whole, or if no place stands out.
        match: How sure the hit is: "copy", "same", "named", "likely" or "weak".
        why: The reason for that verdict, as a short sentence for a reader.
        corrected: Each word of the query that the record holds only in another spelling, with
            that spelling.
        alterations: How a "copy" differs from the query: any of "mirrored", "turned" (by a quarter
            or a half) and "negative".
    """

    id: str
    score: float
    caption: str
    metadata: dict[str, Any]
    box: Box | None = None
    match: MatchName = "weak"
    why: str = ""
    corrected: dict[str, str] = field(default_factory=dict)
    alterations: tuple[Alteration, ...] = ()


@dataclass(frozen=True)
class Matches:
    """All the records that a search matches. `len` gives their number.

    Attributes:
        k: A search for this many hits, with the same `at_least`, returns just these records. If
            there are that many, there may be more.
    """

    k: int
    _keys: Ints = field(repr=False, compare=False)

    def __len__(self) -> int:
        return len(self._keys)


@dataclass(frozen=True)
class Location:
    """Where words point in a picture. Boxes are in the scan's pixels.

    Attributes:
        size: The scan's width and height.
        area: What the heatmap covers: the query's box, or the photograph within the scan.
        heatmap: How well each place in that area suits the words.
        focus: The hot region, which a search with these words would cut out and describe.
    """

    size: tuple[int, int]
    area: Box
    heatmap: Heatmap
    focus: Box

    @property
    def found(self) -> bool:
        """Whether the picture seems to show the thing. If not, the heatmap means nothing."""
        return self.heatmap.found

    @property
    def peak(self) -> tuple[int, int]:
        """The hottest point, as x and y in the scan's pixels."""
        (x, y), (width, height) = self.heatmap.peak, self.heatmap.size
        left, top, _, _ = inside((x / width, y / height, 1, 1), self.area)
        return int(left), int(top)
