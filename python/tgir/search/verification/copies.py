"""The part of verification that compares a query's very pixels with those of its best candidates.

Pairs that have been through `verify_pairs` go in. Those that may be copies are judged by `overlay`,
and come out with the verdict `copy` or `same`, a gain to their score, and a more exact box.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tgir.arrays import Ints
from tgir.search import parameters
from tgir.search.candidates import Candidates, ShortList
from tgir.search.results import Alteration
from tgir.search.verdicts import Verdict, among
from tgir.search.verification.exposures import (
    Overlay,
    best_overlay,
    one_of,
    overlay,
    worth_overlaying,
)
from tgir.search.verification.pairs import PairEvidence
from tgir.search.verification.turns import QUARTER_TURNS
from tgir.text.messages import Message, all_of, sentences

SAME_PIXELS = Message("Its detail lies over the picture's almost exactly.")
COPY = Message(
    "Its fine detail is the same, so it looks like a print, scan or crop of one exposure."
)
ALTERATIONS = {
    str(each): each for each in (Message("mirrored"), Message("turned"), Message("negative"))
}


@dataclass(frozen=True)
class CopyVerdict(Verdict):
    """The verdict `copy`, for the pictures that differ from the query in the same ways."""

    alterations: tuple[Alteration, ...] = ()


def with_agreeing_pixels(
    found: Candidates,
    listed: ShortList,
    positions: Ints,
    evidence: PairEvidence,
    *,
    best_rows: list[int],
    may_gain: bool,
) -> Candidates:
    """Add the verdicts, boxes and gains of the verified pairs whose thumbnails agree.

    Args:
        found: The ranking so far.
        listed: The query's short list.
        positions: The pictures that have been verified.
        evidence: What verification found, with a row for each of them.
        best_rows: The rows that are worth a closer look.
        may_gain: Whether agreement also raises a picture's score.
    """
    if not (overlays := _overlays(listed, positions, evidence, best_rows)):
        return found
    agreements, is_copy = np.zeros(len(positions), np.float32), np.zeros(len(positions), bool)
    copies: dict[tuple[Alteration, ...], list[int]] = {}
    for row, each in overlays.items():
        agreements[row], is_copy[row] = each.evidence, each.is_sure
        if each.is_sure:
            copies.setdefault(each.alterations, []).append(row)
    if may_gain:
        excess = (agreements - parameters.TEMPLATE_AGREEMENT).clip(min=0)
        found = found.with_gains(listed.weight * parameters.TEMPLATE_WEIGHT * excess, positions)
    elif best_rows and copies:
        # The networks rate a negative or an upturned copy low. A gain as large as a new picture's
        # would let a copy drown the other seeds of the diffusion, so it is only lifted to the top.
        scores, is_rival = found.scores(positions), ~is_copy & listed.is_other
        level = scores.max(where=is_rival, initial=-np.inf) + parameters.COPY_LEAD
        found = found.with_gains((level - scores[is_copy]).clip(min=0), positions[is_copy])
    # Even a doubtful overlay places a region more exactly than its local descriptors do.
    close = [row for row, each in overlays.items() if each.is_close]
    placed = overlays if listed.query.asked.is_region else close
    boxes = {int(positions[row]): overlays[row].box for row in placed}
    found = replace(found, locators=(*found.locators, listed.locator(boxes)))
    for alterations, rows in copies.items():
        verdict = CopyVerdict("copy", _why(alterations), among(positions[rows]))
        found = found.with_verdict(replace(verdict, alterations=alterations))
    return found.with_verdict(Verdict("same", SAME_PIXELS, among(positions[close])))


def _why(alterations: tuple[Alteration, ...]) -> str:
    if not alterations:
        return COPY
    ways = all_of([ALTERATIONS[each] for each in alterations])
    return sentences(COPY, Message("Compared with the query, it is {ways}.", ways=ways))


def _overlays(
    listed: ShortList, positions: Ints, evidence: PairEvidence, best_rows: list[int]
) -> dict[int, Overlay]:
    """Lay the query, as it was given, over the pictures whose pixels agree with it, by row."""
    picture = listed.picture
    if picture.is_blank:
        return {}
    query, candidates = evidence.query, evidence.candidates
    is_other = ~listed.query.is_own(positions)
    is_worth = worth_overlaying(evidence, is_other, best_rows)
    # A small crop has too few descriptors for a map, so the best are compared without one.
    is_worth[best_rows] |= is_other[best_rows] & (not picture.is_stored)

    def attempts(row: int) -> Iterator[Overlay | None]:
        is_part = row in best_rows and not picture.is_stored
        for at in dict.fromkeys([int(evidence.augmentations[row]), 0]):
            if found := overlay(one_of(query, at), one_of(candidates, row), is_part=is_part):
                quarters, is_inverted = picture.augmentations[at]
                affine = found.affine @ QUARTER_TURNS[quarters]
                yield replace(found, affine=affine, is_negative=found.is_negative != is_inverted)

    every = {row: best_overlay(attempts(row)) for row in np.flatnonzero(is_worth).tolist()}
    return {
        row: each for row, each in every.items() if each and (each.is_close or each.is_possible)
    }
