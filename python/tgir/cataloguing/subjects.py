"""Choosing subject terms for a picture from the archive's own.

The nearest pictures that have terms vote for them, as in a weighted k-NN classifier. A term's vote
then rises or falls with how much more this picture shows it than the archive's pictures usually do.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tgir.arrays import Floats
from tgir.cataloguing import parameters
from tgir.store.filters import comparable


class Vote(NamedTuple):
    """A term, its share of the vote, and the keys of the records that have it, nearest first."""

    term: str
    share: float
    keys: list[int]


def elect(
    keys: Sequence[int],
    cosines: Floats,
    terms: Mapping[int, Iterable[str]],
    shown: Callable[[Sequence[str]], Floats],
) -> list[Vote]:
    """Return the terms that win enough of the vote, the strongest first.

    Args:
        keys: The neighbours' records, nearest first.
        cosines: Their cosines with the picture.
        terms: The terms of each of those records.
        shown: Gives, for some terms, the standard deviations by which the picture shows each.
    """
    weights = np.exp((cosines - cosines.max()) / parameters.VOTE_TEMPERATURE)
    weight_of = dict(zip(keys, (weights / weights.sum()).tolist(), strict=True))
    holders, spellings = defaultdict(list), dict[str, str]()
    for key in keys:
        for term in terms.get(key, ()):
            holders[spellings.setdefault(comparable(term), term)].append(key)
    most_gain = np.exp(parameters.SHOWN_WEIGHT * parameters.SHOWN_RANGE[1])
    votes = [Vote(term, sum(map(weight_of.__getitem__, own)), own) for term, own in holders.items()]
    # A term that only one neighbour has is more likely about that picture alone.
    votes = [v for v in votes if len(v.keys) > 1 and v.share * most_gain >= parameters.LEAST_VOTE]
    if not votes:
        return []
    deviations = shown([vote.term for vote in votes]).clip(*parameters.SHOWN_RANGE)
    # A term that nearly all neighbours have, such as the town's name, need not be visible.
    gains = np.where(
        [vote.share > 0.9 for vote in votes], 1, np.exp(parameters.SHOWN_WEIGHT * deviations)
    )
    ranked = sorted(zip(votes, gains, strict=True), key=lambda pair: -pair[0].share * pair[1])
    return [vote for vote, gain in ranked if vote.share * gain >= parameters.LEAST_VOTE]
