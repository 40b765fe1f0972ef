"""Judging whether two stored pictures come from one exposure.

Candidate pairs go in. Their thumbnails are aligned, as wholes and then from the affine map that
`verify_pairs` finds in each direction. A pair whose fine detail then agrees comes out as a link.
"""

from dataclasses import dataclass

import numpy as np

from tgir import ops
from tgir.arrays import Array, Ints, Pixels, unit_length
from tgir.describe.columns import ASPECT, LOCAL_DESCRIPTORS, THUMBNAIL, Columns
from tgir.pictures.boxes import WHOLE, Box, area
from tgir.search import parameters
from tgir.search.verification.matching import best_matches
from tgir.search.verification.pairs import ColumnReader, verify_pairs
from tgir.search.verification.thumbnails import box_of, is_one_exposure, may_be_one_exposure
from tgir.store import Snapshot

VERDICT_WIDTH = 7
"""A saved verdict holds the agreement, whether it is sure, which picture is the copy, and a box."""
Alignments = dict[tuple[int, int], tuple[ops.Placement, float]]
"""For pairs of rows, a placement of one thumbnail in the other, and its share of inliers."""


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
    as_wholes = _aligned_as_wholes(columns[THUMBNAIL], first, second)
    # Either picture may be the crop.
    as_parts = _aligned_as_parts(columns, np.append(first, second), np.append(second, first))
    verdicts = np.zeros((len(pairs), VERDICT_WIDTH))
    for at, pair in enumerate(zip(first.tolist(), second.tolist(), strict=True)):
        tries = (as_wholes.get(pair), 1), (as_parts.get(pair[::-1]), 1), (as_parts.get(pair), 0)
        for alignment, copy_side in tries:
            if alignment and _is_part(alignment[0].box) and may_be_one_exposure(*alignment):
                is_sure, (placement, _) = is_one_exposure(*alignment), alignment
                verdicts[at] = placement.strength, is_sure, copy_side, *placement.box
                if is_sure:
                    break
    return verdicts


def _aligned_as_wholes(thumbnails: Pixels, first: Ints, second: Ints) -> Alignments:
    """Place the second of each pair over the first, if their outlines agree in some orientation.

    This finds negatives, on which local descriptors fail, as a correlation's sign is ignored.
    """
    outlines = np.stack([ops.detail(each, parameters.OUTLINE_SCALE) for each in thumbnails])
    outlines = unit_length(outlines.reshape(len(outlines), -1)).reshape(outlines.shape)
    ours, turned = outlines[first], _orientations(outlines[second])
    correlations = abs(np.array([np.einsum("nyx,nyx->n", ours, theirs) for theirs in turned]))
    found = {}
    for at in np.flatnonzero(correlations.max(0) >= parameters.OUTLINE_CORRELATION):
        best_turned = _orientations(thumbnails[second[at]])[correlations[:, at].argmax()]
        if placement := ops.align(best_turned, thumbnails[first[at]], WHOLE):
            found[int(first[at]), int(second[at])] = placement, 0.0
    return found


def _aligned_as_parts(columns: Columns, parts: Ints, wholes: Ints) -> Alignments:
    """Place each of `parts` in its partner in `wholes`, if enough local matches agree on a map."""

    def pictures(rows: Ints | list[int]) -> ColumnReader:
        return lambda name: columns[name][rows]

    found, local = {}, columns[LOCAL_DESCRIPTORS]
    for part in np.unique(parts).tolist():
        others = wholes[parts == part]
        similarities, _ = best_matches(local[part], local[others])
        others = others[similarities.mean((1, 2)) >= parameters.DUPLICATE_SIMILARITY]
        if not len(others):
            continue
        evidence = verify_pairs(pictures([part]), pictures(others), background=None)
        fits, shares = evidence.fits, evidence.fits.inlier_shares
        for row in np.flatnonzero(fits.is_same & (shares >= parameters.POSSIBLE_INLIER_SHARE / 2)):
            if _is_part(box_of(fits.maps[row])) and (placement := evidence.align(int(row))):
                found[part, int(others[row])] = placement, float(shares[row])
    return found


def _is_part(box: Box) -> bool:
    """Tell whether a picture that is placed at `box` in another is not clearly the larger one."""
    return area(box) < 1 / parameters.LARGEST_CROP


def as_link(pair: Ints, verdict: Array) -> Link:
    """Make a link from a pair of positions and its verdict, whose agreement must not be 0."""
    agreement, is_sure, side, x0, y0, x1, y1 = verdict.tolist()
    box = (x0, y0, x1, y1) if area((x0, y0, x1, y1)) <= parameters.LARGEST_CROP else None
    return Link(int(pair[int(side)]), int(pair[1 - int(side)]), agreement, box, bool(is_sure))


def _orientations(squares: Array) -> list[Array]:
    """Return all eight quarter turns and mirror images of the last two axes."""
    sides = squares, squares[..., ::-1]
    return [np.rot90(side, turns, (-2, -1)) for side in sides for turns in range(4)]
