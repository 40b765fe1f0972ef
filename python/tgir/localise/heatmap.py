"""Where in a picture a phrase applies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image
from scipy import ndimage

from tgir.arrays import Floats
from tgir.io.images import Box

PEAK_SEARCH_SIDE = 1024


def unit_range(maps: Floats) -> Floats:
    """Scale each (H, W) map to [0, 1] by its own minimum and maximum. A flat one becomes 0."""
    shifted = maps - maps.min(axis=(-2, -1), keepdims=True)
    span = shifted.max(axis=(-2, -1), keepdims=True)
    scaled: Floats = shifted / np.where(span > 0, span, np.float32(1))
    return scaled


def resized(grid: Floats, size: tuple[int, int]) -> Floats:
    """An (H, W) map at `size`, (width, height), again spanning [0, 1]."""
    # Without a mirrored margin, the curve overshoots at the border and draws the peak there.
    padded = Image.fromarray(np.pad(grid, 2, "reflect"))
    inside = (2, 2, padded.width - 2, padded.height - 2)
    return unit_range(np.asarray(padded.resize(size, Image.Resampling.BICUBIC, inside)))


@dataclass(frozen=True, eq=False)
class Heatmap:
    grid: Floats
    """(H, W) in [0, 1]: one value for each of the network's cells."""
    size: tuple[int, int]
    """Width and height of the upright picture."""

    @cached_property
    def values(self) -> Floats:
        """(height, width) in [0, 1]: one value for each pixel."""
        return resized(self.grid, self.size)

    @cached_property
    def peak(self) -> tuple[int, int]:
        """(x, y) of the hottest pixel."""
        width, height = self.size
        across, down = min(width, PEAK_SEARCH_SIDE), min(height, PEAK_SEARCH_SIDE)
        y, x = divmod(int(resized(self.grid, (across, down)).argmax()), across)
        return int((x + 0.5) * width / across), int((y + 0.5) * height / down)

    def region(self, threshold: float) -> Box:
        """The box around the cells at or over `threshold` that join up with the hottest one."""
        labels, _ = ndimage.label(self.grid >= threshold * self.grid.max())
        rows, columns = np.nonzero(labels == labels.flat[self.grid.argmax()])
        (width, height), (down, across) = self.size, self.grid.shape
        return (
            int(columns.min()) * width / across,
            int(rows.min()) * height / down,
            int(columns.max() + 1) * width / across,
            int(rows.max() + 1) * height / down,
        )
