import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.ndimage import gaussian_filter, map_coordinates

import tgir
from tgir import ops


@pytest.mark.parametrize("seed", range(6))
def test_resizing_is_pillows(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.choice([2, 5, 16, 63, 130], 2)
    whole = rng.choice([0, 100, 255], (height + 3, width + 2, seed % 2 * 2 + 1)).astype(np.uint8)
    pixels = whole[2:-1, 1:-1][:: rng.choice([1, -1])]
    sizes = [(*rng.choice([1, 7, 64, 150], 2).tolist(), kind) for kind in ops.Filter]
    image = Image.fromarray(pixels.repeat(3 // pixels.shape[2], 2))
    for (*size, kind), got in zip(sizes, ops.resize(pixels, sizes), strict=True):
        way = Image.Resampling[kind.name]
        assert_array_equal(got, image.resize((size[0], image.height), way).resize(size, way))


@pytest.mark.parametrize("shape", [(1, 1, 1), (32, 32, 3), (33, 320, 1), (700, 75, 3)])
def test_a_frame_stays_inside_any_scan(shape):
    noise = np.random.default_rng(0).integers(60, 256, shape, np.uint8)
    x0, y0, x1, y1 = ops.find_frame(np.pad(noise, [(9, 9), (9, 9), (0, 0)]))
    assert (0 <= x0 < x1 <= 1, 0 <= y0 < y1 <= 1) == (True, True)


def texture(side=60):
    smooth = gaussian_filter(np.random.default_rng(side).normal(size=(side, side)), 2)
    return np.uint8(128 + 120 * smooth / abs(smooth).max())


@pytest.mark.parametrize(("side", "scale"), [(8, 3), (60, 1), (61, 2.5)])
def test_detail_is_a_difference_of_gaussians_at_even_contrast(side, scale):
    smooth = gaussian_filter(texture(side).astype(float), scale / 2)
    fine = smooth - gaussian_filter(smooth, 1.5 * scale)
    even = fine / np.sqrt(gaussian_filter(fine**2, 3 * scale) + 1)
    assert_allclose(ops.detail(texture(side), scale), even, atol=1e-3)


@pytest.mark.parametrize("box", [(0, 0, 1, 1), (0.1, 0.4, 0.7, 0.9)])
def test_a_piece_is_found_and_aligned_even_as_a_negative(box):
    (x0, y0, x1, y1), whole, centres = box, texture(), (np.arange(60) + 0.5) / 60
    places = np.meshgrid(y0 + centres * (y1 - y0), x0 + centres * (x1 - x0), indexing="ij")
    part = map_coordinates(whole, np.array(places) * 60 - 0.5, mode="nearest")
    rough = ops.slide(part[:, ::-1], whole, (x1 - x0) / (y1 - y0))
    assert rough.mirrored
    assert_allclose(rough.box, box, atol=0.04)
    fine = ops.align(255 - part, whole, rough.box)
    assert (fine.strength > 0.95, fine.negative, fine.mirrored) == (True, True, False)
    assert_allclose(fine.box, box, atol=0.5 / 60)
    assert ops.align(part.T, whole, rough.box) is None


@pytest.mark.parametrize(
    ("affine", "start"),
    [
        ([[0.98, 0.09, -0.04], [-0.07, 1, 0.04]], [[1, 0, 0], [0, 1, 0]]),
        ([[0.06, -0.8, 0.85], [0.75, 0.03, 0.1]], [[0, -0.8, 0.9], [0.8, 0, 0.1]]),
        ([[-0.4, 0.03, 0.7], [0.02, 0.35, 0.2]], [[-0.4, 0, 0.7], [0, 0.35, 0.22]]),
    ],
)
def test_a_skewed_piece_is_aligned_by_a_full_affine_map(affine, start):
    whole, (y, x) = texture(), (np.indices((60, 60)) + 0.5) / 60
    places = np.tensordot(affine, [x, y, np.ones_like(x)], 1)[::-1] * 60 - 0.5
    found = ops.align(map_coordinates(whole, places, cval=255), whole, start)
    corners = [[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]]
    assert_allclose(found.affine @ corners, np.dot(affine, corners), atol=0.2 / 60)
    assert (found.strength > 0.95, found.negative) == (True, False)
    assert found.mirrored == (np.linalg.det(np.array(affine)[:, :2]) < 0)


@pytest.mark.parametrize("side", [8, 9, 25, 60])
def test_aligning_from_a_wild_start_is_safe(side):
    rng = np.random.default_rng(side)
    for scale in np.repeat([1e-30, 0.1, 1, 1e30], 25):
        start = np.eye(2, 3) + scale * rng.normal(size=(2, 3))
        found = ops.align(texture(side), texture(side), start)
        assert found is None or (np.isfinite(found.affine).all() and found.strength <= 1)


@pytest.mark.parametrize(
    "affine",
    [[[0.7, 0.1, 0.1], [-0.05, 0.8, 0.1]], [[0, -1, 1], [1, 0, 0]], [[-1, 0, 1], [0, 1, 0]]],
)
def test_ransac_finds_the_map_among_two_thirds_of_wrong_matches(affine):
    rng, (y, x) = np.random.default_rng(0), (np.indices((16, 16)) + 0.5) / 16
    u, v = np.int64(16 * np.tensordot(affine, [x, y, np.ones_like(x)], 1))
    is_right, noise = rng.random((16, 16)) < 1 / 3, rng.integers(256, size=(16, 16))
    nearest = np.stack([np.where(is_right, 16 * v + u, noise), noise, noise])
    weights = np.ones(nearest.shape) * np.reshape([1, 1, 0], (3, 1, 1))
    maps, fits = ops.verify(nearest, weights, np.ones((3, 2)))
    assert_allclose(maps[0], affine, atol=0.03)
    u, v = 16 * np.tensordot(maps[0], [x, y, np.ones_like(x)], 1) - 0.5
    squares = (u - nearest[0] % 16) ** 2 + (v - nearest[0] // 16) ** 2
    assert_allclose(fits[0], (1 - squares / 6).clip(min=0) ** 3, atol=0.01)
    assert fits[1].sum() < 20
    assert not maps[2].any()
    assert not fits[2].any()


@pytest.mark.parametrize("cells", [(256, 256), (21, 70)])
def test_many_cells_match_as_few_do(cells):
    rng = np.random.default_rng(0)
    query, gallery = (rng.integers(256, size=(2, n, 48), dtype=np.uint8) for n in cells)
    gallery[0, 5] = gallery[0, 9] = ~query[0, 3]
    distances = np.bitwise_count(query[0, :, None] ^ gallery[:, None]).sum(3)
    assert_array_equal(ops.match_cells(query[0], gallery), (distances.min(2), distances.argmin(2)))


@pytest.mark.parametrize(
    "call",
    [
        lambda: ops.resize(np.zeros((4, 4, 2), "u1"), []),
        lambda: ops.resize(np.zeros((4, 4, 3), "u1"), [(0, 1, ops.Filter.BOX)]),
        lambda: ops.find_frame(np.zeros((0, 4, 3), "u1")),
        lambda: ops.verify(np.full((1, 4, 4), 16), np.ones((1, 4, 4)), np.ones((1, 2))),
        lambda: ops.verify(np.zeros((1, 4, 4), int), np.full((1, 4, 4), np.nan), np.ones((1, 2))),
        lambda: ops.slide(texture(60), texture(61), 1),
        lambda: ops.slide(texture(), texture(), np.nan),
        lambda: ops.align(texture(), texture(), (1, 1, 0, 0)),
        lambda: ops.align(texture(), texture(), np.zeros((2, 3))),
        lambda: ops.align(texture(), texture(), np.full((2, 3), np.nan)),
        lambda: ops.align(texture(), texture(), np.eye(3)),
        lambda: ops.find_frame(np.zeros((40, 40, 3), "u1"), 0),
        lambda: ops.find_frame(np.zeros((40, 40, 3), "u1"), 3),
        lambda: ops.find_frame([[[0]]]),
        lambda: ops.find_frame(np.array(1, "u1")),
        lambda: ops.resize([[[0]]], []),
        lambda: ops.verify([[[0.5]]], [[[1]]], [[1, 1]]),
        lambda: ops.verify([0], [1], [1, 1]),
    ],
)
def test_wrong_arguments_are_refused(call):
    with pytest.raises(tgir.InputError):
        call()
