"""The evidence that a query and each of some candidates show the same thing.

This is spatial verification. The pictures' local descriptors go in. They are matched, and RANSAC
finds the affine map that most matches agree on. Out comes a `PairEvidence`, which knows nothing of
scores or of the gallery. Comparing pixels costs more, so that is done only for the pairs that a
caller then asks about.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints, Mask, Pixels
from tgir.describe.columns import ASPECT, LOCAL_DESCRIPTORS, THUMBNAIL
from tgir.search import parameters
from tgir.search.verification.matching import are_mutual, best_matches, margin_over_background
from tgir.search.verification.thumbnails import align_from_map, match_template

ColumnReader = Callable[[str], Array]
"""A function from a column's name to its rows for some pictures."""


@dataclass(frozen=True)
class AffineFits:
    """For each of N candidates, the affine map that most of its matches with a query agree on."""

    maps: Floats
    """The maps from the query's normalised coordinates, shaped (N, 2, 3). Zero if none fits."""
    inlier_weights: Floats
    """The sum of the inliers' weights."""
    inliers: Floats
    """How many mutual matches fit the map. One that nearly fits counts in part."""
    overlaps: Floats
    """How many could fit: the number of descriptors that the coarser picture has in the overlap."""
    support: Floats
    """The share of all matches, mutual or not, that fit."""

    @classmethod
    def by_ransac(
        cls, nearest: Array, is_mutual: Mask, similarities: Floats, weights: Floats, aspects: Array
    ) -> Self:
        """Fit a map to each candidate's matches, of which those with more weight count for more.

        `aspects` holds the aspect ratios of the query and the candidate, shaped (N, 2). The other
        arguments have a value for each match, shaped (N, S, S).
        """
        pull = weights + parameters.SIMILARITY_WEIGHT * similarities.clip(min=0) ** 3
        pull = pull * np.where(is_mutual, 1, parameters.ONE_WAY_WEIGHT)
        maps, fitness = ops.verify(nearest, pull, aspects)
        zooms = abs(maps[:, 0, 0] * maps[:, 1, 1] - maps[:, 0, 1] * maps[:, 1, 0]).clip(min=1e-6)
        return cls(
            maps=maps,
            inlier_weights=(fitness * is_mutual * weights).sum((1, 2)),
            inliers=(fitness * is_mutual).sum((1, 2)),
            overlaps=nearest[0].size * np.minimum(zooms, 1 / zooms),
            support=fitness.mean((1, 2)),
        )

    @property
    def inlier_shares(self) -> Floats:
        """The share of each overlap's descriptors that are inliers."""
        return self.inliers / self.overlaps

    @cached_property
    def is_same(self) -> Mask:
        """Which candidates have so many inliers that they show the same place or object."""
        bounds = parameters.FEWEST_SURE_INLIERS, parameters.SURE_INLIERS
        return self.inliers >= (parameters.SURE_SHARE * self.overlaps).clip(*bounds)

    @property
    def is_placed(self) -> Mask:
        """Which maps have enough support to be shown as a box."""
        bounds = parameters.FEWEST_PLACED_INLIERS, parameters.FEWEST_SURE_INLIERS
        needed = (parameters.PLACED_SHARE * self.overlaps).clip(*bounds)
        return (self.inliers >= needed) | (self.support >= parameters.PLACED_SUPPORT)


@dataclass(frozen=True)
class PairEvidence:
    """What `verify_pairs` found. Each array has a row for each candidate."""

    query: ColumnReader
    candidates: ColumnReader
    augmentations: Ints
    """The row of the query, which is one of its augmentations, that matches the candidate best."""
    similarities: Floats
    """Each query descriptor's best similarity, in the unturned query's order: (N, S * S)."""
    fits: AffineFits

    def align(self, row: int) -> ops.Placement | None:
        """Place the query's thumbnail in that of candidate `row`, starting from their map."""
        ours = self.query(THUMBNAIL)[self.augmentations[row]]
        return align_from_map(ours, self._thumbnails[row], self.fits.maps[row])

    def search_pixels(self, row: int, augmentation: int) -> ops.Placement | None:
        """Search the thumbnail of candidate `row` for that of the query, ignoring their map."""
        stretch = float(self.query(ASPECT)[augmentation, 0] / self.candidates(ASPECT)[row, 0])
        return match_template(self.query(THUMBNAIL)[augmentation], self._thumbnails[row], stretch)

    @cached_property
    def _thumbnails(self) -> Pixels:
        return self.candidates(THUMBNAIL)


def verify_pairs(
    query: ColumnReader,
    candidates: ColumnReader,
    *,
    background: Floats | Literal["candidates"] | None,
    quarter_turns: Sequence[int] = (0,),
) -> PairEvidence:
    """Match a query with each of one or more candidates, and fit an affine map to each pair.

    Given the same background, a pair gets the same evidence whichever others come with it.

    Args:
        query: The query's columns, with a row for each of its augmentations.
        candidates: The candidates' columns, with a row for each.
        background: The competition, over which a match's margin is its weight. It is the
            `similarities` of an earlier call for this query, or "candidates" for those of this
            call. With None, as for a lone pair, a match's similarity is its weight.
        quarter_turns: How far each of the query's rows has been turned anticlockwise.
    """
    ours, theirs = query(LOCAL_DESCRIPTORS), candidates(LOCAL_DESCRIPTORS)
    matches = [best_matches(augmented, theirs) for augmented in ours]
    similarities, nearest = map(np.stack, zip(*matches, strict=True))
    # Turned back, the similarities of all candidates compare place for place.
    turned = zip(similarities, quarter_turns, strict=True)
    upright = np.stack([np.rot90(grids, -turns, (1, 2)) for grids, turns in turned])
    chosen, rows = upright.mean((2, 3)).argmax(0), np.arange(len(theirs))
    similarities, nearest = similarities[chosen, rows], nearest[chosen, rows]
    flat = upright[chosen, rows].reshape(len(theirs), -1)

    if background is None:
        weights = flat.clip(min=0)
    else:
        weights = margin_over_background(
            flat,
            flat if isinstance(background, str) else background,
            rank=parameters.INLIER_BACKGROUND_RANK,
            median_weight=parameters.INLIER_MEDIAN_WEIGHT,
        )
    weights, is_mutual = weights.reshape(nearest.shape), np.empty(nearest.shape, bool)
    for augmentation in np.unique(chosen):
        own = chosen == augmentation
        is_mutual[own] = are_mutual(ours[augmentation], theirs[own], nearest[own])
        weights[own] = np.rot90(weights[own], quarter_turns[augmentation], (1, 2))
    aspects = np.hstack([query(ASPECT)[chosen], candidates(ASPECT)])
    fits = AffineFits.by_ransac(nearest, is_mutual, similarities, weights, aspects)
    return PairEvidence(query, candidates, augmentations=chosen, similarities=flat, fits=fits)
