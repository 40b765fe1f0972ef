"""Columns set upright, and maps taken back to the scans, against NumPy's own turns."""

import itertools

import numpy as np
import pytest

from tgir.describe.columns import ASPECT, THUMBNAIL, TURN
from tgir.search.verification.turns import between_scans, set_upright, turns_of

SIDE = 8
PICTURE = np.arange(SIDE * SIDE, dtype=np.uint8).reshape(SIDE, SIDE)


def place(grid, value):
    (y, x), *_ = np.argwhere(grid == value)
    return np.array([(x + 0.5) / SIDE, (y + 0.5) / SIDE, 1])


def test_scans_that_lie_in_any_way_are_read_upright():
    columns = {
        THUMBNAIL: np.stack([np.rot90(PICTURE, -turn) for turn in range(4)]),
        ASPECT: np.float32([[2], [0.5], [2], [0.5]]),
        TURN: np.arange(4, dtype=np.uint8)[:, None],
    }
    upright = set_upright(columns.__getitem__, turns_of(columns.__getitem__))
    assert (upright(THUMBNAIL) == PICTURE).all()
    assert (upright(ASPECT) == 2).all()
    del columns[TURN]
    assert turns_of(columns.__getitem__).tolist() == [0] * 4


@pytest.mark.parametrize(("ours", "theirs"), list(itertools.product(range(4), repeat=2)))
def test_a_map_between_upright_pictures_becomes_one_between_their_scans(ours, theirs):
    shifted = np.roll(PICTURE, 2, axis=1)
    maps = np.float32([[[1, 0, 2 / SIDE], [0, 1, 0]], np.zeros((2, 3))])
    found, missing = between_scans(maps, np.array([ours] * 2), np.array([theirs] * 2))
    first, second = np.rot90(PICTURE, -ours), np.rot90(shifted, -theirs)
    for value in (1, 20, 51):
        assert found @ place(first, value) == pytest.approx(place(second, value)[:2])
    assert not missing.any()
