"""The square on which a network sees a picture."""

from typing import NamedTuple

import numpy as np

from tgir.arrays import Pixels

SMALLEST_SIDE, LARGEST_SIDE = 32, 4096
PADDING = (124, 116, 104)  # ImageNet's mean, which a network takes for nothing


class Canvas(NamedTuple):
    """The square that a network sees a picture on."""

    side: int
    padded: bool = False
    """The picture keeps its shape, in the top left corner. Otherwise it is squashed."""

    def covered(self, size: tuple[int, int], side: int) -> tuple[int, int]:
        """The width and height that a picture of `size` covers of a map `side` across."""
        width, height = size if self.padded else (1, 1)
        scale = side / max(width, height)
        return max(1, round(width * scale)), max(1, round(height * scale))

    def holding(self, resized: Pixels) -> Pixels:
        """The network's input, from a picture of the size that it covers."""
        if not self.padded:
            return resized
        square = np.full((self.side, self.side, 3), PADDING, np.uint8)
        square[: resized.shape[0], : resized.shape[1]] = resized
        return square
