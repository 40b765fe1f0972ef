"""Matching binary local descriptors by their Hamming distance.

A picture has an S × S grid of descriptors, of B bytes each. Each of a query's descriptors is
matched with its nearest in each candidate. These tentative matches are then rated by a mutual
nearest-neighbour check, and by their margin over the same descriptor's matches in other pictures.
"""

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Mask, Pixels


def best_matches(query: Pixels, candidates: Pixels) -> tuple[Floats, Array]:
    """Match each of a query's descriptors, (S, S, B), in each of the candidates, (N, S, S, B).

    Returns:
        Each best match's similarity, from -1 to 1, and its index in the candidate's flattened
        grid. Both are shaped (N, S, S).
    """
    width = query.shape[-1]
    flat = candidates.reshape(len(candidates), query.size // width, width)
    distances, nearest = ops.match_cells(query.reshape(-1, width), flat)
    similarities = 1 - distances.astype(np.float32) / (4 * width)
    return similarities.reshape(candidates.shape[:3]), nearest.reshape(candidates.shape[:3])


def are_mutual(query: Pixels, candidates: Pixels, nearest: Array) -> Mask:
    """Tell which of the matches from `best_matches` are also the best in the other direction."""
    width, count = query.shape[-1], nearest[0].size
    _, back = ops.match_cells(candidates.reshape(-1, width), query.reshape(1, -1, width))
    returned = np.take_along_axis(back.reshape(-1, count), nearest.reshape(-1, count), 1)
    return np.reshape(returned == np.arange(count), nearest.shape)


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
