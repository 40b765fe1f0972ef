"""Going between the way a scan lies and the way its picture stands upright.

Stored columns are laid out as the scan lies, and so are boxes. Two pictures are best compared
upright, where no true match is turned. These functions set the columns upright, and take the maps
that are found between them back to the scans.
"""

from collections.abc import Callable

import numpy as np

from tgir.arrays import Array, Floats, Ints
from tgir.describe.columns import ASPECT, LOCAL_DESCRIPTORS, THUMBNAIL, TURN

# The 3 × 3 maps of normalised coordinates under 0, 1, 2 and 3 anticlockwise quarter turns.
QUARTER_TURNS = np.stack(
    [np.linalg.matrix_power([[0, 1, 0], [-1, 0, 1], [0, 0, 1]], turn) for turn in range(4)]
)


def turns_of(column: Callable[[str], Array]) -> Ints:
    """Return the anticlockwise quarter turns that set each of some pictures upright."""
    try:
        return column(TURN)[:, 0].astype(np.int64)
    except KeyError:  # A query has been turned already, and not every recipe turns pictures.
        return np.zeros(len(column(ASPECT)), np.int64)


def turned(grids: Array, turns: Ints) -> Array:
    """Give each of N square grids its own number of anticlockwise quarter turns."""
    if not turns.any():
        return grids
    result = grids.copy()
    for turn in set(turns.tolist()) - {0}:
        result[turns == turn] = np.rot90(grids[turns == turn], turn, (1, 2))
    return result


def set_upright(column: Callable[[str], Array], turns: Ints) -> Callable[[str], Array]:
    """Return a reader of the same columns, with each picture's laid out after its turns."""

    def read(name: str) -> Array:
        rows = column(name)
        if name in (LOCAL_DESCRIPTORS, THUMBNAIL):
            return turned(rows, turns)
        return np.where(turns[:, None] % 2, 1 / rows, rows) if name == ASPECT else rows

    return read if turns.any() else column


def between_scans(maps: Floats, ours: Ints, theirs: Ints) -> Floats:
    """Turn (N, 2, 3) maps between upright pictures into maps between their scans.

    `ours` and `theirs` are the turns that set each pair's first and second picture upright. A map
    that is zero, as none was found, stays so.
    """
    if not (ours.any() or theirs.any()):
        return maps
    is_found = maps.any((1, 2), keepdims=True)
    full = np.concatenate([maps, is_found * np.array([[0, 0, 1]])], axis=1)
    between = QUARTER_TURNS[-theirs % 4] @ full @ QUARTER_TURNS[ours]
    return np.asarray(between[:, :2], np.float32)
