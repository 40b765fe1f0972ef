import numpy as np
import pytest

import tgir
from support.pictures import photo
from support.tiny import CONTEXT
from tgir.ops.heatmaps import blurred


@pytest.fixture
def localiser(presets):
    return tgir.Localiser.load(presets.default)


def test_a_heatmap_covers_the_picture(localiser):
    heatmap = localiser.locate(photo("coffee.png"), "cup")
    x, y = heatmap.peak
    assert heatmap.values.shape == (400, 600)
    assert (heatmap.values.min(), heatmap.values.max(), heatmap.values[y, x]) == (0, 1, 1)


def test_many_phrases_share_one_pass(localiser, runs):
    both = localiser.locate_many(photo("coffee.png"), ["cup", "cat"])
    assert runs["image"] == 2  # SigLIP, and DINOv2 to sharpen
    alone = localiser.locate(photo("coffee.png"), "  CAT ")
    np.testing.assert_allclose(both[1].grid, alone.grid, atol=1e-5)
    assert abs(both[0].grid - alone.grid).max() > 0.01


def test_the_end_of_a_long_text_counts(localiser):
    start = "the " * 3 * CONTEXT
    cat, cup = localiser.text.encode([start + "cat", start + "cup"])
    assert abs(cat - cup).max() > 1e-3


def test_peak_and_region_are_in_picture_pixels():
    grid = np.zeros((8, 8), np.float32)
    grid[2:5, 5], grid[3, 5], grid[7, 0] = 0.6, 1, 0.9
    heatmap = tgir.Heatmap(grid, (8000, 4000))
    assert heatmap.peak == pytest.approx((5500, 1750), abs=10)
    assert heatmap.region(0.5) == (5000, 1000, 6000, 2500)


def test_a_flat_map_is_zero_and_points_nowhere():
    flat = blurred(np.full((1, 4, 4), 0.3, np.float32), 1)[0]
    assert not flat.any()
    assert tgir.Heatmap(flat, (30, 20)).region(0.5) == (0, 0, 30, 20)


@pytest.mark.parametrize("text", ["", " ", None, "word " * 5000], ids=range(4))
def test_bad_text_is_refused(localiser, text):
    with pytest.raises(tgir.InputError, match="text"):
        localiser.locate(photo("coffee.png"), text)


def test_fast_has_no_localiser():
    with pytest.raises(tgir.InputError, match="no localiser"):
        tgir.Localiser.load("fast")
