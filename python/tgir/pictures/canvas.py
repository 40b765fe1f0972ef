"""How a picture of any shape is laid on the square input of a network."""

from typing import NamedTuple

import numpy as np

from tgir.arrays import Pixels

SMALLEST_SIDE, LARGEST_SIDE = 32, 4096
PADDING = (124, 116, 104)  # This is ImageNet's mean colour, which normalises to zero.


class Canvas(NamedTuple):
    """The square input of a network, on which a picture is either squashed or padded."""

    side: int
    """The square's side, in pixels."""
    padded: bool = False
    """Whether the picture keeps its shape, in the top left corner, instead of being squashed."""

    def covered(self, size: tuple[int, int], side: int) -> tuple[int, int]:
        """Return the width and height that a picture covers when the square is `side` units across.

        `size` is the picture's own width and height. `side` may count the pixels of the network's
        input or the cells of a feature map.
        """
        width, height = size if self.padded else (1, 1)
        scale = side / max(width, height)
        return max(1, round(width * scale)), max(1, round(height * scale))

    def holding(self, resized: Pixels) -> Pixels:
        """Pad a picture, already resized to what it covers, to the (side, side, 3) input."""
        if not self.padded:
            return resized
        square = np.full((self.side, self.side, 3), PADDING, np.uint8)
        square[: resized.shape[0], : resized.shape[1]] = resized
        return square
