"""Pictures with nothing to see. An image-text model finds them fairly like any words at all."""

import numpy as np
from PIL import Image

from tgir.io.images import Picture

SIDE, RIM = 64, 2
FAINTEST_MARK = 4
"""In grey levels, beyond the page's smooth shading."""
MOST_SPECKS = 4
THINNEST = 1 / 50

_DOWN, _ACROSS = np.meshgrid(*[np.linspace(-1, 1, SIDE - 2 * RIM)] * 2)
_SHADING = np.array([(_DOWN**a * _ACROSS**b).ravel() for a in range(3) for b in range(3 - a)])
_GRAM = _SHADING @ _SHADING.T


def is_blank(picture: Picture) -> bool:
    """An empty page, however lit and grainy, or a sliver."""
    if min(picture.size) < THINNEST * max(picture.size):
        return True
    small = picture.image.resize((SIDE, SIDE), Image.Resampling.BOX)
    colours = np.asarray(small, np.float64)[RIM:-RIM, RIM:-RIM].reshape(-1, 3)
    marks = colours - _SHADING.T @ np.linalg.solve(_GRAM, _SHADING @ colours)
    return int(np.count_nonzero(abs(marks).max(1) > FAINTEST_MARK)) <= MOST_SPECKS
