"""Exact nearest neighbours by cosine, through faiss."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import faiss
import numpy as np

from tgir.arrays import Floats, Ints, Mask


def selecting(allowed: Mask | None) -> dict[str, Any]:
    """Arguments for faiss's search parameters."""
    if allowed is None:
        return {}
    return {"sel": faiss.IDSelectorBitmap(np.packbits(allowed, bitorder="little"))}


class Searchable(ABC):
    """Unit vectors, addressed by position."""

    is_exact = True

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def rows(self, positions: Ints) -> Floats: ...

    @abstractmethod
    def nearest_many(
        self, queries: Floats, k: int, allowed: Mask | None = None
    ) -> tuple[Ints, Floats]:
        """(Q, up to k) allowed positions and their cosines, best first. An empty place is -1."""

    @abstractmethod
    def cosines(self, query: Floats, positions: Ints) -> Floats: ...


class Vectors(Searchable):
    """In memory."""

    def __init__(self, blocks: Iterator[Floats], count: int) -> None:
        first = next(blocks)
        self._index = faiss.IndexFlatIP(first.shape[1])
        # Sized once, as growing it block by block would briefly need twice the memory.
        self._index.codes.resize(count * self._index.code_size)
        for block in itertools.chain([first], blocks):
            self._index.add(block)

    def __len__(self) -> int:
        return int(self._index.ntotal)

    def rows(self, positions: Ints) -> Floats:
        rows: Floats = self._index.reconstruct_batch(positions)
        return rows

    def nearest_many(
        self, queries: Floats, k: int, allowed: Mask | None = None
    ) -> tuple[Ints, Floats]:
        options = faiss.SearchParameters(**selecting(allowed))
        cosines, positions = self._index.search(queries, min(k, len(self)), params=options)
        return positions, cosines

    def cosines(self, query: Floats, positions: Ints) -> Floats:
        """Reads the rows in place."""
        positions = np.ascontiguousarray(positions, np.int64)
        query, cosines = (
            np.ascontiguousarray(query, np.float32),
            np.empty(len(positions), np.float32),
        )
        pointers = (faiss.swig_ptr(cosines), faiss.swig_ptr(positions))
        self._index.compute_distance_subset(1, faiss.swig_ptr(query), len(positions), *pointers)
        return cosines
