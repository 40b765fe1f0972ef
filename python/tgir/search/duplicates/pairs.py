"""Judging whether two stored pictures come from one exposure.

Candidate pairs go in. Their thumbnails are aligned, as wholes and then from the affine map that
`verify_pairs` finds in each direction. A pair whose fine detail then agrees comes out as a link.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tgir import ops
from tgir.arrays import Array, Ints, unit_length
from tgir.describe.columns import ASPECT, LOCAL_DESCRIPTORS, THUMBNAIL
from tgir.pictures.boxes import WHOLE, Box, area
from tgir.search import parameters
from tgir.search.verification.matching import best_matches
from tgir.search.verification.pairs import ColumnReader, verify_pairs
from tgir.search.verification.thumbnails import box_of, is_one_exposure, may_be_one_exposure
from tgir.store import Snapshot

VERDICT_WIDTH = 7
"""A saved verdict holds the agreement, whether it is sure, which picture is the copy, and a box."""


@dataclass(frozen=True)
class Link:
    """The positions of two pictures that come from one exposure, or may if it is not sure."""

    copy: int
    source: int
    agreement: float
    box: Box | None
    """Where a crop lies, in its source's normalised coordinates. None for a whole copy."""
    is_sure: bool


def compared(snapshot: Snapshot, pairs: Ints) -> Array:
    """Judge (N, 2) pairs of positions, and return (N, VERDICT_WIDTH) verdicts for `as_link`.

    The verdict of a pair that is not linked is all zeros.
    """
    positions, rows = np.unique(pairs, return_inverse=True)
    first, second = rows.reshape(-1, 2).T
    columns = {
        name: snapshot.read(name, positions) for name in (THUMBNAIL, LOCAL_DESCRIPTORS, ASPECT)
    }
    thumbnails, local = columns[THUMBNAIL], columns[LOCAL_DESCRIPTORS]
    outlines = np.stack([ops.detail(each, parameters.OUTLINE_SCALE) for each in thumbnails])
    outlines = unit_length(outlines.reshape(len(outlines), -1)).reshape(outlines.shape)
    ours, turned = outlines[first], _orientations(outlines[second])
    correlations = abs(np.array([np.einsum("nyx,nyx->n", ours, theirs) for theirs in turned]))
    largest_area = 1 / parameters.LARGEST_CROP  # A part that is larger than this is the whole.

    def picture(row: int) -> ColumnReader:
        return lambda name: columns[name][row : row + 1]

    def alignments(
        at: int, pair: tuple[int, int]
    ) -> Iterator[tuple[ops.Placement | None, float, int]]:
        """Yield placements, each with its inlier share and which of the two lies in the other."""
        # Local descriptors fail on a negative, but the size of its outline's correlation does not.
        if correlations[:, at].max() >= parameters.OUTLINE_CORRELATION:
            best_turned = _orientations(thumbnails[pair[1]])[correlations[:, at].argmax()]
            yield ops.align(best_turned, thumbnails[pair[0]], WHOLE), 0, 1
        for side in (1, 0):  # Either picture may be the crop.
            part, whole = pair[side], pair[1 - side]
            if (
                best_matches(local[part], local[[whole]])[0].mean()
                < parameters.DUPLICATE_SIMILARITY
            ):
                continue
            evidence = verify_pairs(picture(part), picture(whole), background=None)
            fits, share = evidence.fits, float(evidence.fits.inlier_shares[0])
            is_close = fits.is_same[0] and share >= parameters.POSSIBLE_INLIER_SHARE / 2
            if is_close and area(box_of(fits.maps[0])) < largest_area:
                yield evidence.align(0), share, side

    verdicts = np.zeros((len(pairs), VERDICT_WIDTH))
    for at, pair in enumerate(zip(first, second, strict=True)):
        for found, share, side in alignments(at, pair):
            if found and area(found.box) < largest_area and may_be_one_exposure(found, share):
                is_sure = is_one_exposure(found, share)
                verdicts[at] = found.strength, is_sure, side, *found.box
                if is_sure:
                    break
    return verdicts


def as_link(pair: Ints, verdict: Array) -> Link:
    """Make a link from a pair of positions and its verdict, whose agreement must not be 0."""
    agreement, is_sure, side, x0, y0, x1, y1 = verdict.tolist()
    box = (x0, y0, x1, y1) if area((x0, y0, x1, y1)) <= parameters.LARGEST_CROP else None
    return Link(int(pair[int(side)]), int(pair[1 - int(side)]), agreement, box, bool(is_sure))


def _orientations(squares: Array) -> list[Array]:
    """Return all eight quarter turns and mirror images of the last two axes."""
    sides = squares, squares[..., ::-1]
    return [np.rot90(side, turns, (-2, -1)) for side in sides for turns in range(4)]
