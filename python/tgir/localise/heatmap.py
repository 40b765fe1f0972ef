"""The heatmap that a localiser returns, and what can be read from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from tgir.arrays import Floats
from tgir.ops import heatmaps
from tgir.pictures.boxes import Box

PEAK_SEARCH_SIDE = 1024


def resized(grid: Floats, size: tuple[int, int]) -> Floats:
    """Resize a (rows, columns) map to `size`, (width, height), and make it span [0, 1] again."""
    values: Floats = heatmaps.resized(grid[None], size[1], size[0])[0]
    return values


@dataclass(frozen=True, eq=False)
class Heatmap:
    """A map of where in a picture a phrase applies, from 0 at the coldest place to 1.

    Attributes:
        grid: The heat of each cell of the network's feature map, shaped (rows, columns).
        size: The width and height of the upright picture, in pixels.
        found: False if the picture does not seem to show the thing. Some place is the hottest even
            then. Only a localiser with `contrast` can tell, and the others always say True.
    """

    grid: Floats
    size: tuple[int, int]
    found: bool = True

    @cached_property
    def values(self) -> Floats:
        """The heat of each pixel, as float32 in [0, 1], shaped (height, width)."""
        return resized(self.grid, self.size)

    @cached_property
    def peak(self) -> tuple[int, int]:
        """The (x, y) of the hottest pixel, or of the picture's centre if the map is flat."""
        width, height = self.size
        if self.grid.min() == self.grid.max():
            return width // 2, height // 2
        across, down = min(width, PEAK_SEARCH_SIDE), min(height, PEAK_SEARCH_SIDE)
        y, x = divmod(int(resized(self.grid, (across, down)).argmax()), across)
        return int((x + 0.5) * width / across), int((y + 0.5) * height / down)

    def region(self, threshold: float) -> Box:
        """Return the box around the hottest cell and the hot cells that are connected to it.

        Args:
            threshold: The share of the highest heat, from 0 to 1, that makes a cell hot.

        Returns:
            The box (x0, y0, x1, y1), in the picture's pixels.

        Example:
            >>> grid = np.array([[0.0, 0.6, 1.0], [0.7, 0.0, 0.0]], np.float32)
            >>> Heatmap(grid, size=(300, 200)).region(0.5)
            (100.0, 0.0, 300.0, 100.0)
        """
        labels, _ = scipy.ndimage.label(self.grid >= threshold * self.grid.max())
        rows, columns = np.nonzero(labels == labels.flat[self.grid.argmax()])
        (width, height), (down, across) = self.size, self.grid.shape
        return (
            int(columns.min()) * width / across,
            int(rows.min()) * height / down,
            int(columns.max() + 1) * width / across,
            int(rows.max() + 1) * height / down,
        )
