"""Image registration: how one record's picture lies over another's.

Two records' stored columns go in, and an affine map between their pixels comes out. It is that of
their very pixels if those agree, and otherwise that of their local descriptors, provided that a
search would call the two `same`.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from tgir.arrays import Array
from tgir.describe.columns import FRAME, LOCAL_DESCRIPTORS, Columns
from tgir.pictures.boxes import WHOLE, inside
from tgir.search import parameters
from tgir.search.searcher import Searcher
from tgir.search.verification.exposures import as_square, overlay
from tgir.search.verification.pairs import ColumnReader
from tgir.store import Reader, Store

Affine = tuple[float, float, float, float, float, float]
"""An affine map (a, b, c, d, e, f), which takes (x, y) to (ax + by + c, dx + ey + f)."""


def alignment(store: Store, searcher: Searcher, record_id: str, onto: str) -> Affine | None:
    """Return the map from one record's pixels to another's, or None if none is found."""
    with store.reading() as reader:
        ours, theirs = _stored(reader, record_id), _stored(reader, onto)
    if not (ours and theirs):
        return None
    # Of two scans with several prints, the wholes are tried first, and then each pair of prints.
    for (first, our_frame), (second, their_frame) in product(ours, theirs):
        if (found := overlay(first, second)) and (found.is_close or found.is_possible):
            return _terms(their_frame @ found.affine @ np.linalg.inv(our_frame))
    for affine in _fitted_maps(store, searcher, record_id, onto):
        in_pixels = theirs[0][1] @ affine @ np.linalg.inv(ours[0][1])
        if np.linalg.cond(in_pixels[:2, :2]) <= parameters.MOST_STRETCH:
            return _terms(in_pixels)
    return None


def _terms(affine: Array) -> Affine:
    a, b, c, d, e, f = affine[:2].ravel().tolist()
    return a, b, c, d, e, f


def _stored(reader: Reader, record_id: str) -> list[tuple[ColumnReader, Array]]:
    """Return the columns of a record's scan and prints, or none if they lack local descriptors.

    Each comes with the 3 × 3 map from its frame's unit square to the scan's pixels.
    """
    size = reader.require_record(record_id).size

    def picture(row: Columns) -> tuple[ColumnReader, Array]:
        x0, y0, x1, y1 = inside(row[FRAME].tolist() if FRAME in row else WHOLE, (0, 0, *size))
        return lambda name: row[name][None], np.array(
            [[x1 - x0, 0, x0], [0, y1 - y0, y0], [0, 0, 1]]
        )

    rows = reader.stored_rows(reader.require_key(record_id))
    return [picture(row) for row in rows if LOCAL_DESCRIPTORS in row]


def _fitted_maps(store: Store, searcher: Searcher, record_id: str, onto: str) -> Iterator[Array]:
    """Yield the 3 × 3 maps by which a search for either record verifies the other.

    The two are searched for in the order of their ids, so that swapping them only inverts the map.
    """
    for first, second in sorted([(record_id, onto), (onto, record_id)]):
        found = searcher.map_if_same(store, first, second)
        if found is not None and np.linalg.det(affine := as_square(found)):
            yield affine if first == record_id else np.linalg.inv(affine)
