"""Judging pairs of stored pictures, and the form in which the verdicts are saved.

Candidate pairs go in, and `overlay` judges each. One that may come from one exposure is a link.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from tgir.arrays import Array, Ints
from tgir.pictures.boxes import Box, area
from tgir.search import parameters
from tgir.search.results import Alteration
from tgir.search.verification.exposures import Overlay, as_square, one_of, overlay
from tgir.store import Snapshot

VERDICT_WIDTH = 9
"""A saved verdict holds the agreement, whether it is sure, whether it is negative, and a map."""


@dataclass(frozen=True)
class Link:
    """The positions of two pictures that come from one exposure, or may if it is not sure."""

    copy: int
    source: int
    agreement: float
    box: Box | None
    """Where a crop lies, in its source's normalised coordinates. None for a whole copy."""
    is_sure: bool
    alterations: tuple[Alteration, ...]


def compared(snapshot: Snapshot, pairs: Ints) -> Array:
    """Judge (N, 2) pairs of positions, and return (N, VERDICT_WIDTH) verdicts for `as_link`.

    The verdict of a pair that is not linked is all zeros.
    """
    positions, rows = np.unique(pairs, return_inverse=True)
    pictures = cache(partial(snapshot.read, positions=positions))
    verdicts = np.zeros((len(pairs), VERDICT_WIDTH))
    for at, (first, second) in enumerate(rows.reshape(-1, 2).tolist()):
        found = overlay(one_of(pictures, first), one_of(pictures, second))
        if found and found.is_possible:
            verdicts[at] = found.agreement, found.is_sure, found.is_negative, *found.affine[:2].flat
    return verdicts


def as_link(pair: Ints, verdict: Array) -> Link:
    """Make a link from a pair of positions and its verdict, whose agreement must not be 0."""
    (copy, source), (agreement, is_sure, is_negative) = pair.tolist(), verdict[:3].tolist()
    affine = as_square(verdict[3:].reshape(2, 3))
    found = Overlay(affine, agreement, bool(is_negative), bool(is_sure), is_possible=True)
    if area(found.box) > 1:
        copy, source, found = source, copy, found.inverse()
    box = found.box if area(found.box) <= parameters.LARGEST_CROP else None
    return Link(copy, source, agreement, box, found.is_sure, found.alterations)
