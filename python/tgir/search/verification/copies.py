"""The part of verification that compares a query's very pixels with those of its best candidates.

Pairs that have been through `verify_pairs` go in. Those whose thumbnails agree come out with the
verdict `copy` or `same`, a gain to their score, and a more exact box.
"""

from dataclasses import replace

import numpy as np

from tgir import ops
from tgir.arrays import Ints
from tgir.search import parameters
from tgir.search.candidates import Candidates, ShortList
from tgir.search.verdicts import Verdict, among
from tgir.search.verification.pairs import PairEvidence
from tgir.search.verification.thumbnails import is_one_exposure

SAME_PIXELS = "Its detail lies over the picture's almost exactly."
COPY = "Its fine detail is the same, so it looks like a print, scan or crop of one exposure."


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
    is_copy, gains = np.zeros(len(positions), bool), np.zeros(len(positions), np.float32)
    boxes = {}
    for row, placement in _compare_pixels(listed, positions, evidence, best_rows).items():
        is_copy[row] = is_one_exposure(placement, float(evidence.fits.inlier_shares[row]))
        if (excess := placement.strength - parameters.TEMPLATE_AGREEMENT) > 0:
            gains[row] = parameters.TEMPLATE_WEIGHT * excess
            boxes[int(positions[row])] = placement.box
    if may_gain:
        found = found.with_gains(listed.weight * gains, positions)
    found = replace(found, locators=(*found.locators, listed.locator(boxes)))
    found = found.with_verdict(Verdict("same", SAME_PIXELS, among(positions[gains > 0])))
    return found.with_verdict(Verdict("copy", COPY, among(positions[is_copy])))


def _compare_pixels(
    listed: ShortList, positions: Ints, evidence: PairEvidence, best_rows: list[int]
) -> dict[int, ops.Placement]:
    """Place the query's thumbnail in those that it may be a copy of. The result is by row."""
    if listed.picture.is_blank:
        return {}
    fits, needed_share = evidence.fits, np.full(len(positions), parameters.STAINED_INLIER_SHARE)
    needed_share[best_rows] /= 2
    is_close = fits.is_same & (fits.inlier_shares >= needed_share)
    is_close &= ~np.isin(positions, listed.query.own)
    # A small crop has too few descriptors for a map, so the best are searched for it without one.
    searched_rows = [] if listed.picture.is_stored else best_rows
    placements = {}
    for row in {*np.flatnonzero(is_close).tolist(), *searched_rows}:
        placement = evidence.align(row) if fits.is_same[row] else None
        if row in searched_rows:
            for augmentation in dict.fromkeys([int(evidence.augmentations[row]), 0]):
                if not (placement and placement.strength > parameters.TEMPLATE_AGREEMENT):
                    placement = evidence.search_pixels(row, augmentation) or placement
        if placement:
            placements[row] = placement
    return placements
