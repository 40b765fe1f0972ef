"""Where a query lies in a gallery picture, given which of their cells match."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from tgir.arrays import Array
from tgir.io.images import Box

# The root of the query's area over the picture's.
SCALES = 2 ** (np.arange(-17, 3) / 5)
BINS_PER_CELL = 2


@dataclass(frozen=True)
class Placement:
    box: Box
    """As shares of the picture's width and height. It may overhang."""
    support: float
    """The share of the query's cells whose match lies within a cell of where the box puts it."""
    mirrored: bool = False

    @property
    def area(self) -> float:
        return (self.box[2] - self.box[0]) * (self.box[3] - self.box[1])


def place(nearest: Array, stretch: float) -> Placement:
    """At each scale, mirrored or not, every match votes for where the query's centre lies.

    `nearest` is (S, S): for each of the query's cells, the number of the picture's that matches it.
    `stretch` is the query's aspect ratio over the picture's.
    """
    side = len(nearest)
    bins = BINS_PER_CELL * side + 1  # odd, so that the centre is no boundary
    widths = np.concatenate([SCALES, -SCALES]) * stretch**0.5
    heights = np.concatenate([SCALES, SCALES]) / stretch**0.5
    own_y, own_x = (np.indices((side, side)).reshape(2, -1) + 0.5) / side - 0.5
    y, x = (np.array(np.divmod(nearest.ravel(), side)) + 0.5) / side
    columns = np.floor((x - widths[:, None] * own_x) * bins).astype(np.intp)
    rows = np.floor((y - heights[:, None] * own_y) * bins).astype(np.intp)
    inside = (np.minimum(rows, columns) >= 0) & (np.maximum(rows, columns) < bins)
    ballots = (np.arange(len(widths))[:, None] * bins + rows) * bins + columns
    votes = np.bincount(ballots[inside], minlength=len(widths) * bins**2).astype(np.float32)
    smooth = ndimage.gaussian_filter(votes.reshape(-1, bins, bins), (0, 1, 1), mode="constant")
    scale, row, column = map(int, np.unravel_index(smooth.argmax(), smooth.shape))

    misses = np.maximum(abs(rows[scale] - row), abs(columns[scale] - column))
    across, down = float(abs(widths[scale])) / 2, float(heights[scale]) / 2
    centre_x, centre_y = (column + 0.5) / bins, (row + 0.5) / bins
    box = centre_x - across, centre_y - down, centre_x + across, centre_y + down
    return Placement(box, float(np.mean(misses <= BINS_PER_CELL)), scale >= len(SCALES))
