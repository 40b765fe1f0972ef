"""The evidence that a query and each of some candidates show the same thing.

This is spatial verification. The pictures' local descriptors go in. They are matched, and RANSAC
finds the affine map that most matches agree on. Out comes a `PairEvidence`, which knows nothing of
scores or of the gallery. Pictures are matched upright, but the maps are between their scans.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints, Mask
from tgir.describe.columns import ASPECT, LOCAL_DESCRIPTORS
from tgir.search import parameters
from tgir.search.verification.matching import LocalMatches, margin_over_background, mutual_matches
from tgir.search.verification.turns import between_scans, set_upright, turned, turns_of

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
    def by_ransac(cls, matches: LocalMatches, weights: Floats, aspects: Array) -> Self:
        """Fit a map to each candidate's matches, of which those with more weight count for more.

        `weights` has a value for each match. `aspects` holds the aspect ratios of the query and the
        candidate, shaped (N, 2).
        """
        nearest, is_mutual, alike = matches.nearest, matches.is_mutual, matches.similarities.clip(0)
        pull = weights + parameters.SIMILARITY_WEIGHT * alike * alike * alike
        pull *= np.maximum(is_mutual, np.float32(parameters.ONE_WAY_WEIGHT))
        maps, fitness = ops.verify(nearest, pull, aspects)
        zooms = abs(maps[:, 0, 0] * maps[:, 1, 1] - maps[:, 0, 1] * maps[:, 1, 0]).clip(min=1e-6)
        inliers = fitness * is_mutual
        return cls(
            maps=maps,
            inlier_weights=(inliers * weights).sum((1, 2)),
            inliers=inliers.sum((1, 2)),
            overlaps=nearest[0].size * np.minimum(zooms, 1 / zooms),
            support=fitness.mean((1, 2)),
        )

    @property
    def inlier_shares(self) -> Floats:
        """The share of each overlap's descriptors that are inliers."""
        return self.inliers / self.overlaps

    @property
    def is_placed(self) -> Mask:
        """Which maps have enough support to be shown as a box."""
        bounds = parameters.FEWEST_PLACED_INLIERS, parameters.PLACED_INLIERS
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
    coherence: Floats
    """How far each of those matches' neighbours move with it, or 0 if it is not mutual."""
    fits: AffineFits


def verify_pairs(
    query: ColumnReader,
    candidates: ColumnReader,
    *,
    background: Floats | Literal["candidates"],
    quarter_turns: Sequence[int] = (0,),
) -> PairEvidence:
    """Match a query with each of one or more candidates, and fit an affine map to each pair.

    Given the same background, a pair gets the same evidence whichever others come with it.

    Args:
        query: The query's columns, with a row for each of its augmentations.
        candidates: The candidates' columns, with a row for each.
        background: The competition, over which a match's margin is its weight. It is the
            `similarities` of an earlier call for this query, or "candidates" for this call's own.
        quarter_turns: How far each of the query's rows has been turned anticlockwise.
    """
    our_turns, their_turns = turns_of(query), turns_of(candidates)
    ours, theirs = set_upright(query, our_turns), set_upright(candidates, their_turns)
    grids = theirs(LOCAL_DESCRIPTORS)
    each_way = [mutual_matches(augmented, grids) for augmented in ours(LOCAL_DESCRIPTORS)]
    chosen, matches = _best_augmentations(each_way)
    turns = np.take(quarter_turns, chosen)
    # Turned back, the similarities of all candidates compare place for place.
    flat = turned(matches.similarities, -turns).reshape(len(grids), -1)

    weights = margin_over_background(
        flat,
        flat if isinstance(background, str) else background,
        rank=parameters.INLIER_BACKGROUND_RANK,
        median_weight=parameters.INLIER_MEDIAN_WEIGHT,
    )
    aspects = np.hstack([ours(ASPECT)[chosen], theirs(ASPECT)])
    weights = turned(weights.reshape(matches.nearest.shape), turns)
    fits = AffineFits.by_ransac(matches, weights, aspects)
    coherence = ops.coherence(matches.nearest, matches.is_mutual, fits.maps[:, :, :2])
    return PairEvidence(
        query,
        candidates,
        augmentations=chosen,
        similarities=flat,
        coherence=turned(coherence, -turns).reshape(flat.shape),
        fits=replace(fits, maps=between_scans(fits.maps, our_turns[chosen], their_turns)),
    )


def _best_augmentations(each_way: Sequence[LocalMatches]) -> tuple[Ints, LocalMatches]:
    """Choose for each candidate the query's augmentation whose matches are the most similar."""
    rows = np.arange(len(each_way[0].nearest))
    if len(each_way) == 1:
        return np.zeros_like(rows), each_way[0]
    chosen = np.argmax([each.means[:, 0] for each in each_way], axis=0)
    return chosen, LocalMatches(*(np.stack(e)[chosen, rows] for e in zip(*each_way, strict=True)))
