"""How one record's picture lies over another's."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from tgir.arrays import Array
from tgir.describe.columns import ASPECT, FRAME, LOCAL_DESCRIPTORS, THUMBNAIL
from tgir.pictures.boxes import WHOLE, Box, inside
from tgir.search.exposures import is_one_exposure, may_be_one_exposure
from tgir.search.geometry import Fits, match, mutual
from tgir.store import Reader

Affine = tuple[float, float, float, float, float, float]
"""(a, b, c, d, e, f) takes (x, y) to (ax + by + c, dx + ey + f)."""
Row = Mapping[str, Array]

# Past this, a map between two views stretches a picture more than a change of standpoint does.
MOST_STRETCH = 1.6
_TURNS = [
    np.diag(signs) @ swap
    for swap in (np.eye(2), np.eye(2)[::-1])
    for signs in itertools.product((1, -1), repeat=2)
]


def alignment(reader: Reader, record_id: str, onto: str) -> Affine | None:
    """From the pixels of one to those of the other. None, unless they show the same thing."""
    (ours, our_frame), (theirs, their_frame) = (_stored(reader, name) for name in (record_id, onto))
    if LOCAL_DESCRIPTORS not in ours:
        return None
    forth = list(_candidates(ours, theirs))
    back = [(rank, np.linalg.inv(affine)) for rank, affine in _candidates(theirs, ours)]
    for (is_exact, _), affine in sorted(forth + back, key=lambda each: each[0], reverse=True):
        in_pixels = their_frame @ affine @ np.linalg.inv(our_frame)
        if is_exact or np.linalg.cond(in_pixels[:2, :2]) <= MOST_STRETCH:
            a, b, c, d, e, f = in_pixels[:2].ravel().tolist()
            return a, b, c, d, e, f
    return None


def _stored(reader: Reader, record_id: str) -> tuple[Row, Array]:
    """Its columns, and the map from its frame's normalised coordinates to its pixels."""
    size = reader.require_record(record_id).size
    row = reader.stored_row(reader.require_key(record_id))
    return row, _onto(inside(row[FRAME].tolist() if FRAME in row else WHOLE, (0, 0, *size)))


def _candidates(part: Row, whole: Row) -> Iterator[tuple[tuple[bool, float], Array]]:
    """Maps between normalised coordinates. One exposure's pixels outrank any matched cells."""
    ours, theirs = part[LOCAL_DESCRIPTORS], whole[LOCAL_DESCRIPTORS][None]
    cosines, nearest = match(ours, theirs)
    aspects = np.hstack([part[ASPECT], whole[ASPECT]])[None]
    fits = Fits.of(nearest, mutual(ours, theirs, nearest), cosines, cosines.clip(min=0), aspects)
    if is_fitted := fits.is_placed[0] and np.linalg.det(fits.maps[0, :, :2]):
        yield (False, float(fits.inliers[0])), np.vstack([fits.maps[0], [0, 0, 1]])
    # The cells fail on a negative, so each turn of the whole picture is a start too.
    starts = [(_onto(WHOLE, turn)[:2], 0.0) for turn in _TURNS]
    starts += [(fits.maps[0], float(fits.inliers[0] / fits.overlaps[0]))] * bool(is_fitted)
    for start, share in starts:
        found = replace(fits, maps=start[None]).aligned(0, part[THUMBNAIL], whole[THUMBNAIL])
        if found and (is_one_exposure(found, share) or may_be_one_exposure(found, share)):
            turn = max(_TURNS, key=lambda each: float((each * start[:, :2]).sum()))
            yield (True, found.strength), _onto(found.box, turn)


def _onto(box: Box, turn: Array = _TURNS[0]) -> Array:
    """The 3 × 3 map that turns the unit square, and lays it on `box`."""
    low, high = np.reshape(box, (2, 2))
    linear = (high - low)[:, None] * turn
    return np.vstack([np.column_stack([linear, (low + high - linear.sum(1)) / 2]), [0, 0, 1]])
