"""Image registration: how one record's picture lies over another's.

Two records' stored columns go in, and an affine map between their pixels comes out. It is that of
their very pixels if those agree, and otherwise the one that their local descriptors agree on.
"""

import numpy as np

from tgir.arrays import Array
from tgir.describe.columns import FRAME, LOCAL_DESCRIPTORS
from tgir.pictures.boxes import WHOLE, inside
from tgir.search import parameters
from tgir.search.verification.exposures import as_square, overlay
from tgir.search.verification.pairs import ColumnReader, verify_pairs
from tgir.store import Reader

Affine = tuple[float, float, float, float, float, float]
"""An affine map (a, b, c, d, e, f), which takes (x, y) to (ax + by + c, dx + ey + f)."""


def alignment(reader: Reader, record_id: str, onto: str) -> Affine | None:
    """Return the map from one record's pixels to another's, or None if none is found."""
    (ours, our_frame), (theirs, their_frame) = (_stored(reader, name) for name in (record_id, onto))
    if not (ours and theirs):
        return None
    found = overlay(ours, theirs)
    exact = found.affine if found and (found.is_close or found.is_possible) else None
    for affine in _fitted_maps(ours, theirs) if exact is None else [exact]:
        in_pixels = their_frame @ affine @ np.linalg.inv(our_frame)
        if affine is exact or np.linalg.cond(in_pixels[:2, :2]) <= parameters.MOST_STRETCH:
            a, b, c, d, e, f = in_pixels[:2].ravel().tolist()
            return a, b, c, d, e, f
    return None


def _stored(reader: Reader, record_id: str) -> tuple[ColumnReader | None, Array]:
    """Return a record's columns, and the 3 × 3 map from its frame's unit square to its pixels.

    The columns are None if they have no local descriptors.
    """
    size = reader.require_record(record_id).size
    row = reader.stored_row(reader.require_key(record_id))
    x0, y0, x1, y1 = inside(row[FRAME].tolist() if FRAME in row else WHOLE, (0, 0, *size))
    frame = np.array([[x1 - x0, 0, x0], [0, y1 - y0, y0], [0, 0, 1]])
    return (lambda name: row[name][None]) if LOCAL_DESCRIPTORS in row else None, frame


def _fitted_maps(ours: ColumnReader, theirs: ColumnReader) -> list[Array]:
    """List the 3 × 3 maps that RANSAC finds in either direction, that with more inliers first."""
    found = []
    for query, candidate in (ours, theirs), (theirs, ours):
        fits = verify_pairs(query, candidate, background=None).fits
        if fits.is_placed[0] and np.linalg.det(affine := as_square(fits.maps[0])):
            found.append((fits.inliers[0], affine if query is ours else np.linalg.inv(affine)))
    return [affine for _, affine in sorted(found, key=lambda each: -each[0])]
