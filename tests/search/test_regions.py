import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tgir.evaluate.trials import overlap
from tgir.search.placement import place
from tgir.search.short_list import ShortList
from tgir.search.windows import Windows, window_signatures


def cells(count, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, 16, 16, 48), dtype=np.uint8)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(
    "box", [(0, 0, 1, 1), (0.6, 0.1, 0.9, 0.4), (0, 0.5, 0.7, 0.75), (0.3, 0.2, 0.5, 0.9)]
)
def test_a_box_is_placed_although_half_the_matches_are_wrong(box, mirrored):
    (x0, y0, x1, y1), centres = box, (np.arange(16) + 0.5) / 16
    columns, rows = (np.int64(16 * (a + (b - a) * centres)) for a, b in ((x0, x1), (y0, y1)))
    nearest = 16 * rows[:, None] + (columns[::-1] if mirrored else columns)
    rng = np.random.default_rng(0)
    nearest = np.where(rng.random((16, 16)) < 0.5, nearest, rng.integers(256, size=(16, 16)))
    placed = place(nearest, (x1 - x0) / (y1 - y0))
    assert overlap(placed.box, box) > 0.75
    assert (placed.mirrored, placed.support) == (mirrored, pytest.approx(0.5, abs=0.1))


def test_a_window_has_its_cells_majority():
    picture = cells(1)
    corner = np.unpackbits(picture[0, 12:, 3:7], axis=-1).sum((0, 1)) > 8
    assert_array_equal(window_signatures(picture)[0, 21], np.packbits(corner))


def test_the_first_stage_finds_a_part_among_the_allowed():
    gallery, thing = cells(60), cells(1, seed=1)[0, 0, 0]
    gallery[[7, 44], 6:10, 9:13] = thing
    windows, query = Windows(window_signatures(gallery)), np.broadcast_to(thing, (1, 16, 16, 48))
    assert windows.nearest(query, 2, np.ones(60, bool)).tolist() == [7, 44]
    found = windows.nearest(query, 5, np.isin(np.arange(60), [3, 44]))
    assert found.tolist() == [44, 3]


def test_cells_that_every_rival_has_earn_nothing():
    gallery, query = cells(8), cells(1, seed=1)
    gallery[:, :8] = query[0, :8]  # the sky
    gallery[5, 8:12] = query[0, 8:12]
    merits = ShortList.of(np.arange(8), gallery, query).merits(rivals=2)
    assert merits[5] == pytest.approx(0.85 / 4 * 9 / 8, abs=0.01)
    assert np.delete(merits, 5).max() < 0.005


def test_a_turned_query_is_compared_cell_for_cell():
    upright, turned, gallery = cells(1, seed=1)[0], cells(1, seed=2)[0], cells(2)
    gallery[0, :4], gallery[1, :, :4] = upright[:4], turned[:, :4]  # its top is now on the left
    found = ShortList.of(np.arange(2), gallery, np.stack([upright, turned]))
    assert found.turns.tolist() == [0, 1]
    assert_allclose(found.cosines[:, :64], 1)
