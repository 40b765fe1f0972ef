"""Looking for a query's very pixels in the thumbnails of its best hits."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import fft

from tgir.arrays import Array, Pixels
from tgir.io.images import Box
from tgir.search.alignment import Alignment, aligned, detail

# The root of the query's area over the picture's.
SCALES = 2 ** (np.arange(-19, 2) / 8)
FEWEST_PIXELS = 7
LEAST_CORRELATION = 0.4


def sighting(query: Pixels, thumbnail: Pixels, stretch: float) -> Alignment | None:
    """`stretch` is the query's aspect ratio over the picture's."""
    found = _slide(query, thumbnail, stretch)
    return aligned(found[0], thumbnail, found[1]) if found else None


def _slide(query: Pixels, thumbnail: Pixels, stretch: float) -> tuple[Pixels, Box] | None:
    """The query or its mirror image, and the box at which its detail correlates best."""
    side = len(thumbnail)
    sizes = np.rint(side * SCALES[:, None] * [stretch**0.5, stretch**-0.5]).astype(int)
    sizes = sizes[(sizes.min(1) >= FEWEST_PIXELS) & (sizes.max(1) <= 1.2 * side)]
    if not len(sizes):
        return None
    shape = (padded := side * 8 // 5), padded  # room to overhang
    theirs = detail(thumbnail)
    spectrum, energy = fft.rfft2(theirs, shape), fft.rfft2(theirs * theirs, shape)

    def slid(over: Array, pieces: Sequence[Array]) -> Array:
        sums: Array = fft.irfft2(over * fft.rfft2(np.stack(pieces), shape).conj(), shape)
        return sums

    best, found = 0.0, None
    for width, height in sizes.tolist():
        ours = detail(np.asarray(Image.fromarray(query).resize((width, height))))
        own = float(np.vdot(ours, ours)) + 1e-6
        under = slid(energy, [np.ones_like(ours)]).clip(min=own / 2)
        correlations = slid(spectrum, [ours, ours[:, ::-1]]) / np.sqrt(own * under)
        mirrored, y, x = map(int, np.unravel_index(correlations.argmax(), correlations.shape))
        # A small piece correlates well by chance.
        weight = (correlation := correlations[mirrored, y, x]) * (width * height) ** 0.25
        if correlation >= LEAST_CORRELATION and weight > best:
            x, y = (at - padded * (at > side - FEWEST_PIXELS) for at in (x, y))
            box = x / side, y / side, (x + width) / side, (y + height) / side
            best, found = weight, (query[:, ::-1] if mirrored else query, box)
    return found
