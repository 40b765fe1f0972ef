"""Exact nearest neighbours by cosine, through faiss."""

import itertools
from collections.abc import Iterator

import faiss
import numpy as np

from tgir.arrays import Floats, Ints, Mask


class Vectors:
    """Unit vectors, addressed by position."""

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

    def nearest_many(self, queries: Floats, k: int) -> tuple[Ints, Floats]:
        """(Q, k) positions and cosines, best first."""
        cosines, positions = self._index.search(queries, min(k, len(self)))
        return positions, cosines

    def nearest(self, query: Floats, k: int, allowed: Mask | None = None) -> tuple[Ints, Floats]:
        """Up to `k` allowed positions with their cosines, best first."""
        options = None
        if allowed is not None:
            bits = np.packbits(allowed, bitorder="little")
            options = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bits))
        cosines, positions = self._index.search(query[None], min(k, len(self)), params=options)
        return positions[positions >= 0], cosines[positions >= 0]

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
