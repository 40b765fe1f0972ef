"""Choosing the best few of many scores. The lower position always wins a tie."""

import numpy as np

from tgir.arrays import Array, Ints, Mask

SAMPLED_BEST = 32
"""How many of a sample's scores should lie above the threshold that is estimated from it."""


def best_of(positions: Ints, scores: Array, k: int) -> tuple[Ints, Array]:
    """Return the `k` best positions and their scores, best first."""
    if k < len(scores):
        contenders = scores >= np.partition(scores, -k)[-k]
        positions, scores = positions[contenders], scores[contenders]
    order = np.lexsort((positions, -scores))[:k]
    return positions[order], scores[order]


def best_allowed(scores: Array, k: int, allowed: Mask | None) -> Ints:
    """Return up to `k` allowed positions, best first, given a score for every position.

    A threshold from a sample usually leaves only a few times `k` to be ordered. If it leaves too
    few, all are looked at, so the result is exact either way.
    """
    step = max(3 * k // SAMPLED_BEST, SAMPLED_BEST)
    sample = scores[::step] if allowed is None else scores[::step][allowed[::step]]
    if len(sample) > 2 * SAMPLED_BEST:
        positions = np.flatnonzero(scores >= np.partition(sample, -SAMPLED_BEST)[-SAMPLED_BEST])
        positions = positions if allowed is None else positions[allowed[positions]]
        if len(positions) >= k:
            return best_of(positions, scores[positions], k)[0]
    positions = np.arange(len(scores)) if allowed is None else np.flatnonzero(allowed)
    return best_of(positions, scores[positions], k)[0]
