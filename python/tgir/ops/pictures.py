"""Resizing a picture, finding its frame, and finding where it lies in another."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from tgir import _native
from tgir.arrays import Array, Floats, Pixels
from tgir.ops.native import checked_arguments, dense_floats, simd_path
from tgir.settings import usable_cores

Filter: TypeAlias = _native.Filter
Box = tuple[float, float, float, float]


class Placement(NamedTuple):
    """Where a query lies in a picture."""

    box: Box
    """In the picture's normalised coordinates. It may overhang."""
    strength: float
    """Up to 1. Each kernel says what it measures."""
    mirrored: bool
    salient: float
    """From `align`: the strength where both have marks, so not on a blank or stained sky."""


def resize(pixels: Pixels, sizes: Sequence[tuple[int, int, Filter]]) -> list[Pixels]:
    """(H, W, 1) or (H, W, 3) at each width and height, in RGB, with Pillow's filters."""
    with checked_arguments("resize"):
        return _native.resize(_dense_rows(pixels), sizes, simd_path())


def find_frame(pixels: Pixels, version: int = 2) -> Box:
    """The photograph inside a scan's mount or film border, in normalised coordinates."""
    with checked_arguments("find_frame"):
        x0, y0, x1, y1 = _native.find_frame(_dense_rows(pixels), version, simd_path())
    return x0, y0, x1, y1


def detail(thumbnail: Pixels, scale: float = 1) -> Floats:
    """A grey square's detail of about `scale` pixels, at even contrast."""
    with checked_arguments("detail"):
        return _native.detail(thumbnail, scale, simd_path())


def verify(nearest: Array, weights: Array, aspects: Array) -> tuple[Floats, Floats]:
    """For N pictures, the affine map that most of their matches agree on, by RANSAC.

    `nearest` is (N, S, S): for each of the query's cells, the number of its match, which counts by
    its `weights`. `aspects`, (N, 2), are the query's and the picture's. It gives the maps,
    (N, 2, 3), in normalised coordinates, and how well each match fits, from 0 to 1.
    """
    with checked_arguments("verify"):
        cells = nearest.astype(np.int32, casting="same_kind", copy=False)
        return _native.verify(cells, dense_floats(weights), dense_floats(aspects), usable_cores())


def slide(query: Pixels, picture: Pixels, stretch: float) -> Placement | None:
    """Template matching of two thumbnails. The strength is their normalised cross-correlation."""
    with checked_arguments("slide"):
        found = _native.slide(query, picture, stretch, simd_path())
    return _placement(*found) if found else None


def align(part: Pixels, whole: Pixels, start: Box) -> Placement | None:
    """Refines `start` by Gauss-Newton steps. None if `part` clearly does not lie there.

    The strength is how far the two thumbnails' fine detail then agrees, as one exposure's does.
    """
    with checked_arguments("align"):
        found = _native.align(part, whole, start, simd_path())
    return _placement(*found) if found else None


def _placement(box: Sequence[float], strength: float, mirrored: bool, salient: float) -> Placement:
    x0, y0, x1, y1 = box
    return Placement((x0, y0, x1, y1), strength, mirrored, salient)


def _dense_rows(pixels: Pixels) -> Pixels:
    """A crop of a larger picture is read where it lies."""
    return pixels if pixels.size and pixels[0].flags.c_contiguous else np.ascontiguousarray(pixels)
