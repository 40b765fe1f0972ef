"""Detects blank pages, which an image-text model would otherwise find fairly like any words.

A small thumbnail goes in. A quadratic surface is fitted to each colour channel by least squares, to
model uneven lighting, and the page is blank if hardly any pixel departs from that surface.
"""

import numpy as np

from tgir.arrays import Pixels

SIDE, RIM = 64, 2
"""The thumbnail's side, and the width of the border that is ignored, in pixels."""
FAINTEST_MARK = 4
"""A pixel is a speck if it differs from the page's smooth shading by more grey levels than this."""
MOST_SPECKS = 4
THINNEST = 1 / 50
"""A picture is a sliver if its short side is less than this share of its long side."""

_DOWN, _ACROSS = np.meshgrid(*[np.linspace(-1, 1, SIDE - 2 * RIM)] * 2)
_SHADING = np.array([(_DOWN**a * _ACROSS**b).ravel() for a in range(3) for b in range(3 - a)])
_BASIS = np.linalg.qr(_SHADING.T)[0].astype(np.float32)


def is_blank(thumbnail: Pixels, size: tuple[int, int]) -> bool:
    """Tell whether a picture is an empty page, however lit and grainy, or a thin sliver.

    Args:
        thumbnail: The picture shrunk by averaging, shaped (SIDE, SIDE, 3).
        size: The picture's own width and height, in pixels.
    """
    if min(size) < THINNEST * max(size):
        return True
    inner = thumbnail[RIM:-RIM, RIM:-RIM]
    planes = inner.transpose(2, 0, 1).astype(np.float32, "C").reshape(3, -1)
    marks = planes - planes @ _BASIS @ _BASIS.T
    return int(np.count_nonzero(abs(marks).max(0) > FAINTEST_MARK)) <= MOST_SPECKS
