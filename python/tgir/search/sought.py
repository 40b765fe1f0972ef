"""A query picture as the ranking sees it: as given, and maybe turned and inverted too."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tgir.arrays import Array, Floats, Ints, Mask
from tgir.search.vectors import Vectors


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

    def __init__(self, vectors: Vectors, queries: Floats, handicap: float = 0) -> None:
        self._vectors, self._queries, self._handicap = vectors, queries, np.float32(handicap)

    def of(self, positions: Ints) -> Floats:
        best, *turned = (self._vectors.cosines(query, positions) for query in self._queries)
        for cosines in turned:
            best = np.maximum(best, cosines - self._handicap)
        return best

    def nearest(self, k: int, allowed: Mask | None = None) -> Ints:
        """Up to `k` allowed positions, best first."""
        found = [self._vectors.nearest(query, k, allowed)[0] for query in self._queries]
        if len(found) == 1 or not len(found[0]):
            return found[0]
        positions = np.unique(np.concatenate(found))
        return positions[np.argsort(-self.of(positions), kind="stable")[:k]]
