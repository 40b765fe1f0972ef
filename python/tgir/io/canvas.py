"""The square on which a network sees a picture."""

from typing import NamedTuple

SMALLEST_SIDE, LARGEST_SIDE = 32, 4096
# A first layer may have 64 values for each pixel, and TensorRT has refused tensors of over 2^31.
MOST_PIXELS_PER_BATCH = LARGEST_SIDE**2


class Canvas(NamedTuple):
    side: int
    padded: bool = False
    """The picture keeps its shape, in the top left corner. Otherwise it is squashed."""

    def covered(self, size: tuple[int, int], side: int) -> tuple[int, int]:
        """The width and height that a picture of `size` covers of a map `side` across."""
        width, height = size if self.padded else (1, 1)
        scale = side / max(width, height)
        return max(1, round(width * scale)), max(1, round(height * scale))


def largest_batch(side: int) -> int:
    return max(1, MOST_PIXELS_PER_BATCH // side**2)
