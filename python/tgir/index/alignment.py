"""Image registration: how one record's picture lies over another's.

Two records' stored columns go in, and an affine map between their pixels comes out. Maps are
proposed in both directions, by `verify_pairs` and by aligning thumbnails, and the best is taken.
"""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from tgir.arrays import Array
from tgir.describe.columns import FRAME, LOCAL_DESCRIPTORS, THUMBNAIL
from tgir.pictures.boxes import WHOLE, Box, inside
from tgir.search import parameters
from tgir.search.verification.pairs import verify_pairs
from tgir.search.verification.thumbnails import align_from_map, may_be_one_exposure
from tgir.store import Reader

Affine = tuple[float, float, float, float, float, float]
"""An affine map (a, b, c, d, e, f), which takes (x, y) to (ax + by + c, dx + ey + f)."""
Row = Mapping[str, Array]

# The eight quarter turns and mirror images, as 2 × 2 matrices. The first is the identity.
_ORIENTATIONS = [
    np.diag(signs) @ swap
    for swap in (np.eye(2), np.eye(2)[::-1])
    for signs in itertools.product((1, -1), repeat=2)
]


def alignment(reader: Reader, record_id: str, onto: str) -> Affine | None:
    """Return the map from one record's pixels to another's, or None if none is found."""
    (ours, our_frame), (theirs, their_frame) = (_stored(reader, name) for name in (record_id, onto))
    if LOCAL_DESCRIPTORS not in ours:
        return None
    forth = list(_possible_maps(ours, theirs))
    back = [(rank, np.linalg.inv(affine)) for rank, affine in _possible_maps(theirs, ours)]
    for (is_exact, _), affine in sorted(forth + back, key=lambda each: each[0], reverse=True):
        in_pixels = their_frame @ affine @ np.linalg.inv(our_frame)
        if is_exact or np.linalg.cond(in_pixels[:2, :2]) <= parameters.MOST_STRETCH:
            a, b, c, d, e, f = in_pixels[:2].ravel().tolist()
            return a, b, c, d, e, f
    return None


def _stored(reader: Reader, record_id: str) -> tuple[Row, Array]:
    """Return a record's stored row, and the 3 × 3 map from its frame's unit square to pixels."""
    size = reader.require_record(record_id).size
    row = reader.stored_row(reader.require_key(record_id))
    return row, _onto(inside(row[FRAME].tolist() if FRAME in row else WHOLE, (0, 0, *size)))


def _possible_maps(part: Row, whole: Row) -> Iterator[tuple[tuple[bool, float], Array]]:
    """Yield 3 × 3 maps from the normalised coordinates of `part` to those of `whole`.

    Each comes after a key that ranks it: whether the very pixels agree, and then how strongly they
    do, or else the number of inliers.
    """
    fits = verify_pairs(
        lambda name: part[name][None], lambda name: whole[name][None], background=None
    ).fits
    # Local descriptors fail on a negative, so each orientation of the whole picture is a start too.
    starts = [(_onto(WHOLE, turn)[:2], 0.0) for turn in _ORIENTATIONS]
    if fits.is_placed[0] and np.linalg.det(fits.maps[0, :, :2]):
        yield (False, float(fits.inliers[0])), np.vstack([fits.maps[0], [0, 0, 1]])
        starts.append((fits.maps[0], float(fits.inlier_shares[0])))
    for start, inlier_share in starts:
        found = align_from_map(part[THUMBNAIL], whole[THUMBNAIL], start)
        if found and may_be_one_exposure(found, inlier_share):
            turn = max(_ORIENTATIONS, key=lambda each: float((each * start[:, :2]).sum()))
            yield (True, found.strength), _onto(found.box, turn)


def _onto(box: Box, turn: Array = _ORIENTATIONS[0]) -> Array:
    """Return the 3 × 3 map that turns the unit square by `turn`, and lays it on `box`."""
    low, high = np.reshape(box, (2, 2))
    linear = (high - low)[:, None] * turn
    return np.vstack([np.column_stack([linear, (low + high - linear.sum(1)) / 2]), [0, 0, 1]])
