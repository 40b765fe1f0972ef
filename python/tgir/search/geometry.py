"""Where one picture lies in another: by their local descriptors, and then by their very pixels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Mask, Pixels
from tgir.pictures.boxes import Box

# In inliers. A small overlap has fewer cells to offer, so there a share of them is enough.
SURE_INLIERS, FEWEST_SURE, SURE_SHARE = 30, 14, 0.5
FEWEST_PLACED, PLACED_SHARE, PLACED_SUPPORT = 5, 0.2, 0.3
# Many of a small crop's cells share one match, of which only one can be mutual.
ONE_WAY_WEIGHT = 0.15
CLOSENESS_WEIGHT = 0.05


def match(query: Pixels, pictures: Pixels) -> tuple[Floats, Array]:
    """For (S, S, B) and (N, S, S, B) descriptors, the best matches' cosines and numbers."""
    width = query.shape[-1]
    flat = pictures.reshape(len(pictures), query.size // width, width)
    distances, nearest = ops.match_cells(query.reshape(-1, width), flat)
    cosines = 1 - distances.astype(np.float32) / (4 * width)
    return cosines.reshape(pictures.shape[:3]), nearest.reshape(pictures.shape[:3])


def mutual(query: Pixels, pictures: Pixels, nearest: Array) -> Mask:
    """Which of those matches are also the best the other way round."""
    width, cells = query.shape[-1], nearest[0].size
    _, back = ops.match_cells(pictures.reshape(-1, width), query.reshape(1, -1, width))
    returned = np.take_along_axis(back.reshape(-1, cells), nearest.reshape(-1, cells), 1)
    return np.reshape(returned == np.arange(cells), nearest.shape)


@dataclass(frozen=True)
class Fits:
    """For each of N pictures, the affine map that most of its matches with a query agree on."""

    maps: Floats
    """(N, 2, 3), from the query's normalised coordinates to the picture's, or else zero."""
    scores: Floats
    """The sum of the weights of the mutual matches that fit."""
    inliers: Floats
    """How many mutual matches fit."""
    overlaps: Floats
    """How many could: the cells that the coarser picture has there."""
    support: Floats
    """The share of all matches that fit."""

    @classmethod
    def of(
        cls, nearest: Array, is_mutual: Mask, cosines: Floats, weights: Floats, aspects: Array
    ) -> Self:
        """All are (N, S, S), but for the (N, 2) aspect ratios of the query and the picture."""
        # Among nothing but copies no match leads, and yet the close ones must decide the map.
        pull = weights + CLOSENESS_WEIGHT * cosines.clip(min=0) ** 3
        maps, fits = ops.verify(nearest, pull * np.where(is_mutual, 1, ONE_WAY_WEIGHT), aspects)
        zooms = abs(maps[:, 0, 0] * maps[:, 1, 1] - maps[:, 0, 1] * maps[:, 1, 0]).clip(min=1e-6)
        overlaps = nearest[0].size * np.minimum(zooms, 1 / zooms)
        scores, inliers = ((fits * is_mutual * each).sum((1, 2)) for each in (weights, 1))
        return cls(maps, scores, inliers, overlaps, fits.mean((1, 2)))

    @property
    def is_same(self) -> Mask:
        """Whether so many agree that it is the same place or object."""
        return self.inliers >= (SURE_SHARE * self.overlaps).clip(FEWEST_SURE, SURE_INLIERS)

    @property
    def is_placed(self) -> Mask:
        """Whether enough agree to show the box."""
        needed = (PLACED_SHARE * self.overlaps).clip(FEWEST_PLACED, FEWEST_SURE)
        return (self.inliers >= needed) | (self.support >= PLACED_SUPPORT)

    def box(self, row: int) -> Box:
        """The query's, upright in the picture. It may overhang."""
        centre, halves = self.maps[row] @ [0.5, 0.5, 1], abs(self.maps[row, :, :2]).max(1) / 2
        (x0, y0), (x1, y1) = (centre - halves).tolist(), (centre + halves).tolist()
        return x0, y0, x1, y1

    def aligned(self, row: int, ours: Pixels, theirs: Pixels) -> ops.Placement | None:
        """Their thumbnails' pixels, starting from the map."""
        linear = self.maps[row, :, :2]
        if abs(linear[0, 1]) > abs(linear[0, 0]):
            ours, linear = ours.T, linear[:, ::-1]
        across, down = (-1 if scale < 0 else 1 for scale in linear.diagonal())
        return ops.align(ours[::down, ::across], theirs, self.box(row)) if linear.any() else None
