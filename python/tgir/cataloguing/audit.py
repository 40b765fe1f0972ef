"""Finding the records that contradict each other, and the scans that were made the wrong way.

Copies of one exposure must have one date and place, and views of one place must lie near each
other. The orientation probe, which indexing has run already, tells sideways scans and negatives.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from typing import Literal, TypeAlias

import numpy as np

from tgir.arrays import Ints
from tgir.cataloguing import parameters
from tgir.cataloguing.cells import Catalogue
from tgir.cataloguing.duplicates import Link
from tgir.cataloguing.evidence import Match
from tgir.cataloguing.places import Point, point_of
from tgir.describe.columns import TURN
from tgir.describe.orientation import Probe
from tgir.progress import Progress, ProgressCallback
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import DESCRIPTORS
from tgir.search.verification.judgement import Resemblance
from tgir.search.verification.pairs import verify_pairs
from tgir.store import StoredRecord
from tgir.text.dates import DAYS_A_YEAR
from tgir.text.words import main_spelling, words_of

Kind: TypeAlias = Literal[
    "date conflict",
    "place conflict",
    "missing value",
    "mirrored",
    "sideways",
    "negative",
    "distant views",
]
COPIED_ROLES = "title", "date", "place", "creator", "subject"
MOST_COMPARED = 30
"""In a larger group of copies, only the pairs that were linked are compared."""
_TURNS = {1: "anticlockwise", 2: "", 3: "clockwise"}


@dataclass(frozen=True)
class Finding:
    """Something in the catalogue, or in a scan, that a cataloguer should look at.

    Attributes:
        kind: "date conflict", "place conflict", "distant views", "missing value", "mirrored",
            "sideways" or "negative".
        ids: The records that it concerns. For a missing value, the one that lacks it comes first.
        why: What is wrong, as a sentence for a cataloguer.
        certainty: A number from 0 to 1 by which findings are ordered. It is no probability.
    """

    kind: Kind
    ids: list[str]
    why: str
    certainty: float = field(default=0, compare=False)


@dataclass(frozen=True)
class Auditor:
    """The checks on one commit. `records` holds, by key, those that the findings may name."""

    gallery: Gallery
    catalogue: Catalogue
    records: Mapping[int, StoredRecord]

    def among_copies(self, links: Sequence[Link]) -> Iterator[Finding]:
        """Check one group of copies, which is given as the sure links that join it."""
        keys, numbers = self.gallery.snapshot.keys, self.gallery.snapshot.print_numbers
        for link in links:
            ids = [self.records[keys[at]].id for at in (link.copy, link.source)]
            if "mirrored" in link.alterations:
                why = "They are of one exposure, but one is the mirror image of the other."
                yield Finding("mirrored", sorted(ids), why, 0.95)
        # The cells of a page may be about any of its prints.
        ends = [[keys[at] for at in (x.copy, x.source) if not numbers[at]] for x in links]
        members = sorted({key for pair in ends for key in pair})
        is_small = len(members) <= MOST_COMPARED
        for pair in combinations(members, 2) if is_small else (sorted(p) for p in ends if p[1:]):
            yield from self._date_conflict(*pair)
            yield from self._place_conflict(*pair)
        yield from self._missing_values(members)

    def _date_conflict(self, first: int, second: int) -> Iterator[Finding]:
        if not (self.catalogue.is_dated(first) and self.catalogue.is_dated(second)):
            return
        starts, ends = self.catalogue.days[:, [first, second]]
        if (years := (starts.max() - ends.min()) / DAYS_A_YEAR) > 0:
            why = "They are of one exposure, but are dated {} and {}."
            # A few months may lie between a negative and its print.
            yield self._conflict(
                "date conflict", first, second, why, 0.8 + 0.19 * years / (years + 2)
            )

    def _place_conflict(self, first: int, second: int) -> Iterator[Finding]:
        records = self.records[first], self.records[second]
        ours, theirs = (point_of(record.metadata) for record in records)
        why = "They are of one exposure, but are placed at {} and at {}"
        if ours and theirs:
            if (metres := ours.metres_to(theirs)) > parameters.SAME_SPOT_METRES:
                certainty = 0.7 + 0.29 * metres / (metres + parameters.NEAR_METRES)
                yield self._conflict(
                    "place conflict", first, second, f"{why}, {_distance(metres)} apart.", certainty
                )
            return
        named = [self.catalogue.text(record, "place") for record in records]
        a, b = ({main_spelling(word) for word in words_of(text)} for text in named)
        # One name may only be fuller than the other, and bare coordinates compare with no name.
        if all(any(map(str.isalpha, text)) for text in named) and not (a <= b or b <= a):
            certainty = 0.4 + 0.45 * len(a ^ b) / len(a | b)
            yield self._conflict("place conflict", first, second, f"{why}.", certainty)

    def _conflict(self, kind: Kind, first: int, second: int, why: str, certainty: float) -> Finding:
        """Make a finding on two records, whose values fill the two gaps in `why`."""
        records, role = (self.records[first], self.records[second]), kind.split()[0]
        values = (f"\u201c{self.catalogue.text(record, role)}\u201d" for record in records)
        return Finding(
            kind, [record.id for record in records], why.format(*values), float(certainty)
        )

    def _missing_values(self, members: Sequence[int]) -> Iterator[Finding]:
        for role in COPIED_ROLES:
            having = [key for key in members if self.catalogue.has(key, self.records[key], role)]
            for key in sorted(set(members) - set(having)) if having else ():
                source = self.records[having[0]]
                value = self.catalogue.text(source, role)
                why = f"The first has no {role}. The second, a copy of it, has \u201c{value}\u201d."
                yield Finding("missing value", [self.records[key].id, source.id], why, 0.85)

    def wrongly_scanned(self, positions: Ints) -> Iterator[Finding]:
        """Find the sideways pictures and the negatives among these."""
        snapshot, probe = self.gallery.snapshot, Probe.of(self.gallery.recipe)
        for block in snapshot.blocks(np.setdiff1d(positions, self.gallery.blanks)) if probe else ():
            assert probe
            ratings = probe.rate(partial(snapshot.read, positions=block))
            has_turns = TURN in snapshot.column_names
            turns = snapshot.read(TURN, block)[:, 0] if has_turns else np.zeros(len(block), int)
            # The stored columns are of the upright picture, so they should look upright.
            doubts = np.maximum(ratings.sideways, ratings.upside_down).clip(0, 1)
            for at, turn, doubt in zip(
                block[turns > 0], turns[turns > 0], doubts[turns > 0], strict=True
            ):
                way = f"a quarter turn {_TURNS[turn]}" if _TURNS[turn] else "a half turn"
                yield self._about_scan(
                    "sideways", at, f"needs {way} to stand upright", 0.9 - 0.5 * doubt
                )
            is_negative = ratings.negative > parameters.NEGATIVE_RATING
            for at, rating in zip(block[is_negative], ratings.negative[is_negative], strict=True):
                yield self._about_scan(
                    "negative", at, "looks like a negative", 0.9 * min(rating, 1)
                )

    def _about_scan(self, kind: Kind, position: int, fault: str, certainty: float) -> Finding:
        snapshot = self.gallery.snapshot
        subject = f"Its print {number}" if (number := snapshot.print_numbers[position]) else "It"
        record = self.records[snapshot.keys[position]]
        return Finding(kind, [record.id], f"{subject} {fault}.", float(certainty))

    def with_distant_twins(
        self, points: Mapping[int, Point], progress: ProgressCallback
    ) -> list[int]:
        """Return the keys of the located records that are worth a search for distant views.

        A search verifies 100 pairs, and this only a few: the nearest look-alikes that lie far away.
        """
        snapshot, vectors = self.gallery.snapshot, self.gallery.vectors(DESCRIPTORS.name)
        positions, found = snapshot.positions(np.array(sorted(points), np.int64)), []
        allowed = np.zeros(len(snapshot), bool)
        allowed[positions] = True
        for block in snapshot.blocks(positions):
            nearest, _ = vectors.nearest(
                vectors.rows(block), 1 + parameters.AUDITED_NEIGHBOURS, allowed
            )
            for at, others in zip(block.tolist(), nearest, strict=True):
                key, others = int(snapshot.keys[at]), others[others >= 0]
                metres = np.array([points[key].metres_to(points[k]) for k in snapshot.keys[others]])
                if len(others := others[metres > parameters.FAR_METRES]) and self._may_match(
                    at, others
                ):
                    found.append(key)
            progress(
                Progress(
                    "Comparing places", int(positions.searchsorted(block[-1])) + 1, len(positions)
                )
            )
        return found

    def _may_match(self, position: int, others: Ints) -> bool:
        read = self.gallery.snapshot.read
        ours, theirs = (
            partial(read, positions=np.array([position])),
            partial(read, positions=others),
        )
        found = verify_pairs(ours, theirs, background="candidates")
        support = Resemblance(
            found.similarities, found.coherence, np.zeros(len(others), np.float32)
        ).support
        return bool(support.max() >= parameters.AUDITED_SUPPORT)

    def distant_views(
        self, key: int, matches: Iterable[Match], points: Mapping[int, Point]
    ) -> Iterator[Finding]:
        """Report those of a record's other views that are catalogued as far away."""
        for match in matches:
            if match.is_copy or match.is_on_page or match.key not in points:
                continue
            if (metres := points[key].metres_to(points[match.key])) > parameters.FAR_METRES:
                why = f"They show one place, but their coordinates are {_distance(metres)} apart."
                certainty = 0.3 + 0.6 * min(1, match.score / (2 * parameters.SURE_VIEW_SCORE))
                ids = [self.records[each].id for each in sorted([key, match.key])]
                yield Finding("distant views", ids, why, certainty)


def most_certain_first(findings: Iterable[Finding]) -> list[Finding]:
    """Order findings, and keep only the most certain of any that say the same."""
    ordered = sorted(findings, key=lambda each: (-each.certainty, each.ids, each.why))
    firsts: dict[tuple[str, ...], Finding] = {}
    return [each for each in ordered if firsts.setdefault((*each.ids, each.why), each) is each]


def _distance(metres: float) -> str:
    return f"{metres:.0f} m" if metres < 1000 else f"{metres / 1000:,.1f} km"
