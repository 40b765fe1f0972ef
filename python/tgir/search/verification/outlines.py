"""Comparing whole pictures by their outlines, however they are turned, mirrored or inverted.

The networks describe a negative or an upside-down scan quite unlike its print, so these copies are
found from grey thumbnails alone. A hash of the spectrum nominates pictures from a whole gallery. A
correlation of coarse detail then says which are worth aligning, and in which orientation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy

from tgir import ops
from tgir.arrays import Array, Floats, Ints, Mask, Pixels, unit_length
from tgir.describe.columns import THUMBNAIL
from tgir.progress import ProgressCallback
from tgir.search import parameters
from tgir.search.bit_planes import block_of, in_blocks
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import RowTable
from tgir.search.gallery.knn import CODES
from tgir.search.selection import best_of
from tgir.search.verification.turns import QUARTER_TURNS
from tgir.store import TierDraft

# Spectra and outlines are saved, so a change to these needs a higher `DERIVATION`.
FREQUENCIES = 16
OUTLINE_SIDE = 20

_MIRROR = np.array([[-1, 0, 1], [0, 1, 0], [0, 0, 1.0]])
ORIENTATIONS = np.concatenate([QUARTER_TURNS, QUARTER_TURNS @ _MIRROR])
"""The maps of the eight quarter turns and mirror images of a whole picture."""
_PIXELS = np.arange(OUTLINE_SIDE**2).reshape(OUTLINE_SIDE, OUTLINE_SIDE)
# For each orientation, the pixel of an outline that comes to lie at each place.
_ORDERS = np.array([np.rot90(s, n).ravel() for s in (_PIXELS, _PIXELS[:, ::-1]) for n in range(4)])


def match_outlines(query: Array, candidates: Array) -> tuple[Floats, Ints]:
    """Correlate the first of a query's `outlines` with those of N others, in each orientation.

    Returns:
        The size of each candidate's best correlation, whose sign is ignored so that a negative
        matches too; and which of the `ORIENTATIONS` lays the query on it so.
    """
    correlations = abs(ops.products(query[0, _ORDERS], candidates))
    return correlations.max(0), correlations.argmax(0)


def outlines(thumbnails: Pixels) -> Array:
    """Reduce thumbnails to a band of coarse detail at even contrast, as float16 unit vectors.

    This is `ops.detail` on a smaller grid, as matrix products, which is quicker for many pictures.
    """
    reduce = _gaussian(thumbnails.shape[1], 0.5)
    ground, around = _gaussian(OUTLINE_SIDE, 1.5), _gaussian(OUTLINE_SIDE, 3)
    small = reduce @ thumbnails.astype(np.float32) @ reduce.T
    band = small - ground @ small @ ground.T
    even = band / np.sqrt(around @ band**2 @ around.T + 1)
    return unit_length(even.reshape(len(even), -1)).astype(np.float16)


@cache
def _gaussian(length: int, sigma: float) -> Floats:
    """Return the matrix that blurs `length` pixels into an outline's, in which `sigma` is given."""
    sources = (np.arange(length) + 0.5) * OUTLINE_SIDE / length
    weights = np.exp(-0.5 * ((np.arange(OUTLINE_SIDE)[:, None] + 0.5 - sources) / sigma) ** 2)
    weights[weights < 1e-6] = 0  # Denormal numbers would make the products slow.
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)


def spectra(thumbnails: Pixels) -> Pixels:
    """Hash thumbnails so that no quarter turn, mirroring or inversion changes the hash.

    Each bit says whether one DCT frequency is stronger than the next, as in a perceptual hash. The
    bits are padded to whole 64-bit words.
    """
    waves = abs(scipy.fft.dctn(thumbnails.astype(np.float32), axes=(1, 2)))
    waves = waves[:, :FREQUENCIES, :FREQUENCIES]
    waves = waves + waves.transpose(0, 2, 1)
    rising = np.arange(1, FREQUENCIES + 1, dtype=np.float32)
    waves *= np.hypot(rising, rising[:, None])
    waves[:, 0, 0] = 0
    bits = np.packbits((waves[:, 1:] > waves[:, :-1]).reshape(len(waves), -1), axis=1)
    return np.pad(bits, [(0, 0), (0, -bits.shape[1] % 8)])


@dataclass(frozen=True)
class HashTable(RowTable):
    """A table of hashes that also has them as bit planes, in which the nearest are found sooner."""

    def finish(self, draft: TierDraft, progress: ProgressCallback) -> None:
        """Add the bit planes of all the tier's hashes, which `nearest` searches."""
        parts = in_blocks(draft.arrays[self.name].whole())
        blocks = (block_of(np.unpackbits(hashes, axis=1)) for hashes in parts)
        draft.write(self.name + CODES, blocks, len(parts))

    def nearest(self, gallery: Gallery, wanted: Pixels, k: int, allowed: Mask) -> Ints:
        """Return the positions of the `k` allowed hashes that are nearest by Hamming distance."""
        slots, signs, found = gallery.slots, np.unpackbits(wanted)[None] - np.float32(0.5), []
        for at, tier in enumerate(slots.tiers):
            planes, passing = tier.arrays[self.name + CODES].whole(), slots.passing(at, allowed)
            (rows,) = ops.best_by_planes(
                signs, planes, tier.rows, k, most=signs.size, allowed=passing
            )
            found.append(slots.positions[slots.starts[at] + rows[rows >= 0]])
        positions = np.concatenate(found)
        distances = np.bitwise_count(slots.gather(self.name, positions) ^ wanted).sum(1, np.int32)
        return best_of(positions, -distances, k)[0]


SPECTRA = HashTable("spectra", lambda snapshot, _, at: spectra(snapshot.read(THUMBNAIL, at)))
OUTLINES = RowTable("outlines", lambda snapshot, _, at: outlines(snapshot.read(THUMBNAIL, at)))


def nearest_by_outline(gallery: Gallery, query: Callable[[str], Array], allowed: Mask) -> Ints:
    """Return the positions of a few allowed pictures whose outlines agree with a query's.

    `query` reads its `SPECTRA` and `OUTLINES` by their names.
    """
    spectrum = query(SPECTRA.name)[0]
    if not len(nearest := SPECTRA.nearest(gallery, spectrum, parameters.NEAREST_SPECTRA, allowed)):
        return nearest
    theirs = gallery.slots.gather(OUTLINES.name, nearest)
    correlations, _ = match_outlines(query(OUTLINES.name), theirs)
    return nearest[correlations >= parameters.OUTLINE_CORRELATION]
