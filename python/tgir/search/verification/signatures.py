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

# Signatures are saved, so a change to these needs a higher `DERIVATION`.
REGIONS_ACROSS = 5
REGION_SIDE = 0.25
"""A region's side, as a share of the picture's."""


def whole_signatures(descriptors: Pixels) -> Pixels:
    """Reduce each picture's local descriptors, (N, S, S, B), to one signature, giving (N, B)."""
    return _majorities(descriptors, np.ones((1, descriptors.shape[1]), np.float32))[:, 0]


def regional_signatures(descriptors: Pixels) -> Pixels:
    """Reduce each picture's local descriptors, (N, S, S, B), to signatures, (N, regions, B).

    The regions are a grid of overlapping squares.
    """
    side = descriptors.shape[1]
    length = max(1, round(REGION_SIDE * side))
    starts = np.unique(np.linspace(0, side - length, REGIONS_ACROSS).round())
    offsets = np.arange(side) - starts[:, None]
    return _majorities(descriptors, ((offsets >= 0) & (offsets < length)).astype(np.float32))


def _majorities(descriptors: Pixels, spans: Array) -> Pixels:
    """Take the bitwise majority over each square that a pair of `spans` makes.

    Each row of `spans` marks a run of the grid's rows or columns with ones.
    """
    regions = np.kron(spans, spans)
    half = regions.sum(1, keepdims=True) / 2
    rows = descriptors.reshape(len(descriptors), -1, descriptors.shape[-1])
    return np.stack([np.packbits(regions @ np.unpackbits(r, axis=1) > half, axis=1) for r in rows])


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
    return nearest_allowed(distances, k, allowed)


def nearest_allowed(distances: Array, k: int, allowed: Mask) -> Ints:
    """Return up to `k` allowed positions, by rising distance. The lower position wins a tie."""
    positions = np.flatnonzero(allowed)
    ranks = distances[positions].astype(np.int64) * len(allowed) + positions
    nearest: Ints = np.sort(np.partition(ranks, k)[:k] if k < len(ranks) else ranks)
    return nearest % len(allowed)
