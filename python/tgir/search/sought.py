"""A query picture as the ranking sees it: as given, and maybe turned and inverted too."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tgir.arrays import Array, Floats, Ints, Mask
from tgir.search.vectors import Searchable


class Turn(NamedTuple):
    quarters: int = 0
    """Anticlockwise."""
    inverted: bool = False


# The networks barely tell a picture from its mirror image, so that needs no turn.
TURNS = (Turn(), Turn(1), Turn(3), Turn(inverted=True))


@dataclass(frozen=True)
class Sought:
    """Its descriptors and columns have a row for each of the first few of `TURNS`."""

    descriptors: Floats
    """Before whitening."""
    column: Callable[[str], Array]
    is_stored: bool = False


class Likeness:
    """A picture's cosine with the query's best turn. All but the first start at a handicap."""

    def __init__(self, vectors: Searchable, queries: Floats, handicap: float = 0) -> None:
        self._vectors, self._queries, self._handicap = vectors, queries, np.float32(handicap)
        self._known, self._depth = np.empty(0, np.int64), 0

    def of(self, positions: Ints) -> Floats:
        best, *turned = (self._vectors.cosines(query, positions) for query in self._queries)
        for cosines in turned:
            best = np.maximum(best, cosines - self._handicap)
        return best

    def nearest(self, k: int, allowed: Mask | None = None) -> Ints:
        """Up to `k` allowed positions, best first."""
        if allowed is None:
            if k > self._depth:
                self.look_ahead([self], k)
            return self._known[:k]
        known = self._known[allowed[self._known]]  # mostly enough, which spares a second scan
        if len(known) >= k or len(known) == np.count_nonzero(allowed):
            return known[:k]
        return self._best(self._vectors.nearest_many(self._queries, k, allowed)[0], k)

    @staticmethod
    def look_ahead(likenesses: Sequence["Likeness"], depth: int) -> None:
        """Finds the nearest of all that search the same vectors in one pass over those."""
        queries = [likeness._queries for likeness in likenesses]
        found, _ = likenesses[0]._vectors.nearest_many(np.concatenate(queries), depth)
        ends = np.cumsum([len(rows) for rows in queries])
        for likeness, own in zip(likenesses, np.split(found, ends[:-1]), strict=True):
            likeness._known, likeness._depth = likeness._best(own, depth), depth

    def _best(self, found: Ints, k: int) -> Ints:
        positions = np.unique(found[found >= 0])
        return positions[np.argsort(-self.of(positions), kind="stable")[:k]]
