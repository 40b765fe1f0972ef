"""The print finder on drawn shapes. tests/pictures/test_prints.py has real photographs."""

import numpy as np
import pytest

import tgir
from tgir import ops


def paste(pixels, rng, centre, halves, angle=0.0, is_oval=False):
    """Fill a shape with noise that is unlike the card, and return its normalised upright box."""
    y, x = np.indices(pixels.shape[:2]) - np.reshape(centre, (2, 1, 1))
    down = (np.cos(angle) * y - np.sin(angle) * x) / halves[0]
    across = (np.sin(angle) * y + np.cos(angle) * x) / halves[1]
    inside = np.hypot(down, across) < 1 if is_oval else np.maximum(abs(down), abs(across)) < 1
    pixels[inside] = rng.integers(90, 256, pixels[inside].shape)
    rows, columns = np.nonzero(inside)
    if not len(rows):
        return None
    box = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    return tuple(np.divide(box, pixels.shape[1::-1] * 2))


@pytest.mark.parametrize("is_oval", [False, True])
@pytest.mark.parametrize("angle", [0, 0.1, -0.3, 0.7])
def test_shapes_are_boxed(angle, is_oval):
    rng, pixels = np.random.default_rng(0), np.full((280, 288, 3), 30, np.uint8)
    centres = (70, 75), (75, 210), (205, 140)
    boxes = [paste(pixels, rng, centre, (32, 46), angle, is_oval) for centre in centres]
    np.testing.assert_allclose(ops.find_prints(pixels), boxes, atol=0.02)


def test_any_pixels_give_boxes_inside_the_scan():
    rng, split = np.random.default_rng(0), 0
    for _ in range(200):
        size = rng.choice([1, 2, 31, 32, 33, 70, 150, 200, 289, 400], 2)
        pixels = np.full((*size, rng.choice([1, 3])), rng.integers(60), np.uint8)
        for _ in range(rng.integers(6)):
            centre, halves = rng.random(2) * size, 1 + rng.uniform(0.05, 0.3, 2) * size
            paste(pixels, rng, centre, halves, rng.choice([0, rng.normal()]), rng.random() < 0.2)
        boxes = ops.find_prints(np.tile(pixels, (1, rng.choice([1, 2]), 1))[:, ::-1])
        assert len(boxes) != 1
        assert all(0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1 for x0, y0, x1, y1 in boxes)
        split += bool(boxes)
    assert split > 10


def test_what_is_no_picture_is_refused():
    for pixels in (np.zeros((9, 9), np.uint8), np.zeros((9, 9, 2), np.uint8)):
        with pytest.raises(tgir.InputError, match="find_prints"):
            ops.find_prints(pixels)
