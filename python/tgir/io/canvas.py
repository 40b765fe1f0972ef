"""The square on which a network sees a picture."""

from typing import NamedTuple

SMALLEST_SIDE, LARGEST_SIDE = 32, 4096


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
