"""Where Razavian's patches lie, in a picture and in its feature maps."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

from tgir.pictures.canvas import Canvas

if TYPE_CHECKING:
    from tgir.recipe import Part

Span = tuple[float, float]
"""Start and end, in normalised coordinates."""


def canvases(part: Part, size: int) -> list[Canvas]:
    """One for each level, on which that level's patches are `size` pixels across."""
    is_square = part.patches == "square"
    return [Canvas(size * (level + 1) // 2, is_square) for level in range(1, part.levels + 1)]


def level_patches(part: Part, level: int, size: tuple[int, int]) -> list[tuple[Span, Span]]:
    """(across, down) of a level's patches, row by row. A square is cut to a narrower picture."""

    def spans(length: int) -> list[Span]:
        stretch = max(size) / length if part.patches == "square" else 1
        side = min(1, 2 / (level + 1) * stretch)
        starts = (at * (1 - side) / max(1, level - 1) for at in range(level))
        return [(start, min(1, start + side)) for start in starts]

    return [(across, down) for down in spans(size[1]) for across in spans(size[0])]


def patch_box(part: Part, number: int, size: tuple[int, int]) -> tuple[float, float, float, float]:
    """A box, in normalised coordinates. Patches are numbered through the levels."""
    every = [p for level in range(1, part.levels + 1) for p in level_patches(part, level, size)]
    (x0, x1), (y0, y1) = every[number]
    return x0, y0, x1, y1


def grid_cells(span: Span, grid: int, length: int) -> Iterator[tuple[int, int]]:
    """`span` in `grid` pieces, on a map `length` cells long. None is empty."""
    start, end = span
    edges = [int((start + (end - start) * at / grid) * length + 0.5001) for at in range(grid + 1)]
    for low, high in pairwise(edges):
        low = min(low, length - 1)
        yield low, max(high, low + 1)
