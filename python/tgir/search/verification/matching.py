"""Matching binary local descriptors by their Hamming distance.

A picture has an S × S grid of descriptors, of B bytes each. Each of a query's descriptors is
matched with its nearest in each candidate. These tentative matches are then rated by a mutual
nearest-neighbour check, and by their margin over the same descriptor's matches in other pictures.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Mask, Pixels
from tgir.search import parameters


class LocalMatches(NamedTuple):
    """The match of each of a query's descriptors in each candidate, shaped (N, S, S)."""

    similarities: Floats
    """The similarity of the two descriptors, from -1 to 1."""
    nearest: Array
    """The match's index in the candidate's flattened grid."""
    is_mutual: Mask
    """Whether the query's descriptor is also the one that the match would choose."""
    means: Floats
    """The mean of those similarities, and the same in the other direction, shaped (N, 2)."""


def mutual_matches(query: Pixels, candidates: Pixels, *, is_debiased: bool = True) -> LocalMatches:
    """Match each of a query's descriptors in each candidate, and check it in the other direction.

    Args:
        query: The query's descriptors, shaped (S, S, B).
        candidates: The candidates' descriptors, shaped (N, S, S, B).
        is_debiased: Whether to take away what two descriptors gain just by lying at the same place.
    """
    side, _, width = query.shape
    flat, shape = candidates.reshape(len(candidates), side * side, width), candidates.shape[:3]
    penalties = _position_penalties(side, width, parameters.POSITION_BIAS * is_debiased)
    distances, nearest, is_mutual, back = ops.match_mutually(
        query.reshape(-1, width), flat, penalties
    )
    similarities = 1 - distances.astype(np.float32).reshape(shape) / (4 * width)
    totals = np.stack([distances.sum(1), back.sum(1)], axis=1, dtype=np.float32, casting="unsafe")
    means = 1 - totals / (4 * width * side * side)
    return LocalMatches(similarities, nearest.reshape(shape), is_mutual.reshape(shape), means)


@cache
def _position_penalties(side: int, width: int, peak: float) -> Pixels:
    """Return the bits by which two descriptors are nearer just for lying at about the same place.

    A transformer's tokens keep a trace of their position. Left in, it makes any two pictures that
    are laid out alike match place for place, which looks just like a true match.
    """
    places = np.stack(np.divmod(np.arange(side * side), side), axis=1) / side
    squares = ((places[:, None] - places) ** 2).sum(2)
    bias = peak * np.exp(-squares / (2 * parameters.POSITION_BIAS_REACH**2))
    return np.asarray(np.round(4 * width * bias), np.uint8)


def margin_over_background(
    similarities: Floats, background: Floats, *, rank: int, median_weight: float
) -> Floats:
    """Measure how much better each candidate matches a query's descriptor than other pictures do.

    Sky and road match well in any picture, so a raw similarity says little. As in Lowe's ratio
    test, a match counts only by its margin over the competition.

    Args:
        similarities: The best similarity for each descriptor, shaped (candidates, descriptors).
        background: The same for the pictures that serve as the competition.
        rank: How many background pictures may be true matches, and so are passed over.
        median_weight: The weight of a second margin, over the background's median.

    Returns:
        Margins of zero or more, shaped like `similarities`.
    """
    ranked = np.sort(background, axis=0)
    to_beat, median = ranked[-min(rank + 1, len(ranked))], ranked[(len(ranked) - 1) // 2]
    over_median = (similarities - median).clip(min=0)
    return np.asarray((similarities - to_beat).clip(min=0) + median_weight * over_median)
