"""Regional signatures, which find the pictures in which a query may be a small part.

Binary local descriptors go in. A signature is their bitwise majority over one square of a picture.
A query's signature as a whole is compared with those of every picture's regions, by Hamming
distance, and the nearest pictures join the short list.
"""

from functools import reduce

import numpy as np

from tgir import ops
from tgir.arrays import Array, Ints, Mask, Pixels
from tgir.describe.columns import LOCAL_DESCRIPTORS
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import RowTable
from tgir.search.selection import best_allowed

# Signatures are saved, so a change to these needs a higher `DERIVATION`.
REGIONS_ACROSS = 5
REGION_SIDE = 0.25
"""A region's side, as a share of the picture's."""
PICTURES_AT_ONCE = 16
"""Unpacked, a picture's bits take 100 kB, so a few at a time stay in the processor's cache."""


def whole_signatures(descriptors: Pixels) -> Pixels:
    """Reduce each picture's local descriptors, (N, S, S, B), to one signature, giving (N, B)."""
    return _majorities(descriptors, [0], descriptors.shape[1])[:, 0]


def regional_signatures(descriptors: Pixels) -> Pixels:
    """Reduce each picture's local descriptors, (N, S, S, B), to signatures, (N, regions, B).

    The regions are a grid of overlapping squares.
    """
    side = descriptors.shape[1]
    length = max(1, round(REGION_SIDE * side))
    starts = np.unique(np.linspace(0, side - length, REGIONS_ACROSS).round())
    return _majorities(descriptors, starts.astype(int).tolist(), length)


def _majorities(descriptors: Pixels, starts: list[int], length: int) -> Pixels:
    """Take the bitwise majority over each square of `length` whose row and column are `starts`."""
    counter = np.min_scalar_type(length**2)

    def summed(counts: Array, axis: int) -> Array:
        runs = ((slice(None),) * axis + (slice(start, start + length),) for start in starts)
        return np.stack([counts[run].sum(axis, dtype=counter) for run in runs], axis)

    signatures = []
    for first in range(0, len(descriptors), PICTURES_AT_ONCE):
        bits = np.unpackbits(descriptors[first : first + PICTURES_AT_ONCE], axis=-1)
        signatures.append(np.packbits(summed(summed(bits, 1), 2) > length**2 // 2, axis=-1))
    return np.concatenate(signatures).reshape(len(descriptors), len(starts) ** 2, -1)


SIGNATURES = RowTable(
    "signatures", lambda snapshot, _, at: regional_signatures(snapshot.read(LOCAL_DESCRIPTORS, at))
)


def nearest_by_region(gallery: Gallery, descriptors: Pixels, k: int, allowed: Mask) -> Ints:
    """Return the positions of up to `k` allowed pictures with a region like the query, best first.

    `descriptors` are the query's local ones for each of its augmentations, shaped (A, S, S, B).
    """
    queries = whole_signatures(descriptors)
    distances = gallery.scan(
        SIGNATURES.name, lambda table: reduce(np.minimum, ops.match_cells(queries, table)[0].T)
    )
    return best_allowed(-distances, k, allowed)
