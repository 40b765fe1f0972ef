"""Pictures with nothing to see. An image-text model finds them fairly like any words at all."""

import numpy as np

from tgir.arrays import Pixels

SIDE, RIM = 64, 2
FAINTEST_MARK = 4
"""In grey levels, beyond the page's smooth shading."""
MOST_SPECKS = 4
THINNEST = 1 / 50

_DOWN, _ACROSS = np.meshgrid(*[np.linspace(-1, 1, SIDE - 2 * RIM)] * 2)
_SHADING = np.array([(_DOWN**a * _ACROSS**b).ravel() for a in range(3) for b in range(3 - a)])
_BASIS = np.linalg.qr(_SHADING.T)[0].astype(np.float32)


def is_blank(small: Pixels, size: tuple[int, int]) -> bool:
    """An empty page, however lit and grainy, or a sliver. `small` is its (SIDE, SIDE, 3) means."""
    if min(size) < THINNEST * max(size):
        return True
    planes = small[RIM:-RIM, RIM:-RIM].transpose(2, 0, 1).astype(np.float32, "C").reshape(3, -1)
    marks = planes - planes @ _BASIS @ _BASIS.T
    return int(np.count_nonzero(abs(marks).max(0) > FAINTEST_MARK)) <= MOST_SPECKS
