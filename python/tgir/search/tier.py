"""A tier: all that a search derives from some of a large index's rows. It never changes."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy import sparse

from tgir.arrays import Array, Ints
from tgir.search.learning import Lessons, unpack_lessons
from tgir.search.table import Table
from tgir.store import TierArray

# Each of these has a row for each of the tier's pictures.
KEYS, ORIGINS, DESCRIPTORS, EMBEDDINGS = "keys", "origins", "descriptors", "embeddings"
WINDOWS = "windows"
REACH = "reach"
"""The cosine of a picture's farthest neighbour."""
# Each of these has a row for each direction of each link that the tier's pictures brought.
SOURCES, TARGETS, WEIGHTS = "sources", "targets", "weights"
LESSONS = "lessons"


def codes_of(table: str) -> str:
    return f"{table}.faiss"


class Tier:
    def __init__(self, name: str, arrays: Mapping[str, TierArray]) -> None:
        self.name, self.arrays = name, arrays
        self.tables = {
            table: Table(arrays[table], arrays.get(codes_of(table)))
            for table in (DESCRIPTORS, EMBEDDINGS)
            if table in arrays
        }

    def __len__(self) -> int:
        return len(self.arrays[KEYS])

    @property
    def identities(self) -> tuple[Ints, Ints]:
        return self.arrays[KEYS].whole(), self.arrays[ORIGINS].whole()

    @cached_property
    def lessons(self) -> Lessons:
        """Only the first tier has them."""
        return unpack_lessons(self.arrays[LESSONS].whole().tobytes())

    @cached_property
    def links(self) -> sparse.csr_array:
        """Symmetric, between slots."""
        sources, targets, weights = (self.arrays[n].whole() for n in (SOURCES, TARGETS, WEIGHTS))
        side = int(sources.max(initial=0)) + 1
        links = sparse.csr_array((weights, (sources, targets)), (side, side))
        links.indptr = links.indptr.astype(np.int64)  # once, and not for each walk
        return links

    @cached_property
    def degrees(self) -> Array:
        return np.bincount(self.arrays[SOURCES].whole(), self.arrays[WEIGHTS].whole())
