"""Where the patches of a multi-scale spatial search (Razavian et al.) lie.

Level L covers a picture with L × L overlapping patches, each 2 / (L + 1) of its side. Given a
recipe's part and a picture's size, these functions return the patches as boxes in the picture, or
as ranges of cells in its feature maps.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

from tgir.pictures.canvas import Canvas

if TYPE_CHECKING:
    from tgir.recipe import Part

Span = tuple[float, float]
"""The start and end of a patch along one axis, in normalised coordinates."""


def canvases(part: Part, size: int) -> list[Canvas]:
    """Return a network input for each level, on which that level's patches are `size` pixels."""
    is_square = part.patches == "square"
    return [Canvas(size * (level + 1) // 2, is_square) for level in range(1, part.levels + 1)]


def level_patches(part: Part, level: int, size: tuple[int, int]) -> list[tuple[Span, Span]]:
    """Return the horizontal and vertical span of each of a level's patches, row by row.

    `size` is the picture's (width, height). A square patch that is longer than the picture's
    shorter side is cut to fit.
    """

    def spans(length: int) -> list[Span]:
        stretch = max(size) / length if part.patches == "square" else 1
        side = min(1, 2 / (level + 1) * stretch)
        starts = (at * (1 - side) / max(1, level - 1) for at in range(level))
        return [(start, min(1, start + side)) for start in starts]

    return [(across, down) for down in spans(size[1]) for across in spans(size[0])]


def patch_box(part: Part, number: int, size: tuple[int, int]) -> tuple[float, float, float, float]:
    """Return a patch's box, in normalised coordinates of a picture whose size is `size`.

    Patches are numbered from 0, level after level, and row by row within a level.
    """
    every = [p for level in range(1, part.levels + 1) for p in level_patches(part, level, size)]
    (x0, x1), (y0, y1) = every[number]
    return x0, y0, x1, y1


def grid_cells(span: Span, grid: int, length: int) -> Iterator[tuple[int, int]]:
    """Split `span` into `grid` equal pieces, on a feature map that is `length` cells long.

    Yields:
        Each piece's first cell, and the cell after its last. Every piece has at least one cell.
    """
    start, end = span
    edges = [int((start + (end - start) * at / grid) * length + 0.5001) for at in range(grid + 1)]
    for low, high in pairwise(edges):
        low = min(low, length - 1)
        yield low, max(high, low + 1)
