"""Where in a picture a phrase applies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from tgir.arrays import Floats
from tgir.ops import heatmaps
from tgir.pictures.boxes import Box

PEAK_SEARCH_SIDE = 1024


def resized(grid: Floats, size: tuple[int, int]) -> Floats:
    """An (H, W) map at `size`, (width, height), again spanning [0, 1]."""
    values: Floats = heatmaps.resized(grid[None], size[1], size[0])[0]
    return values


@dataclass(frozen=True, eq=False)
class Heatmap:
    grid: Floats
    """(H, W) in [0, 1]: one value for each of the network's cells."""
    size: tuple[int, int]
    """Width and height of the upright picture."""
    found: bool = True
    """False if the picture does not seem to show the thing. Some place is still the hottest."""

    @cached_property
    def values(self) -> Floats:
        """(height, width) in [0, 1]: one value for each pixel."""
        return resized(self.grid, self.size)

    @cached_property
    def peak(self) -> tuple[int, int]:
        """(x, y) of the hottest pixel; of the centre, if none is hotter than another."""
        width, height = self.size
        if self.grid.min() == self.grid.max():
            return width // 2, height // 2
        across, down = min(width, PEAK_SEARCH_SIDE), min(height, PEAK_SEARCH_SIDE)
        y, x = divmod(int(resized(self.grid, (across, down)).argmax()), across)
        return int((x + 0.5) * width / across), int((y + 0.5) * height / down)

    def region(self, threshold: float) -> Box:
        """The box around the cells at or over `threshold` that join up with the hottest one."""
        labels, _ = scipy.ndimage.label(self.grid >= threshold * self.grid.max())
        rows, columns = np.nonzero(labels == labels.flat[self.grid.argmax()])
        (width, height), (down, across) = self.size, self.grid.shape
        return (
            int(columns.min()) * width / across,
            int(rows.min()) * height / down,
            int(columns.max() + 1) * width / across,
            int(rows.max() + 1) * height / down,
        )
