"""Nearest-neighbour search in one memory-mapped table of float16 unit vectors.

Queries go in, and rows come out with their exact cosines. A small table is scanned whole. A large
one has product-quantised codes in an inverted file (faiss's IVF-PQ with fast scan), which pick a
short list that is then scored exactly.
"""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints, Mask
from tgir.search import faiss
from tgir.settings import setting
from tgir.store import TierArray

MOST_QUANTISERS = 576  # Each gives a code of 4 bits.
SAMPLE_PER_LIST, ROUNDS = 32, 8
ROWS_PER_BLOCK = 8192
GRAPH_LISTS, GRAPH_CANDIDATES_PER_HIT = 12, 3
SCORES_AT_ONCE = 1 << 24


def product_codes(vectors: Array, with_lists: bool, tick: Callable[[int], None]) -> Array:
    """Train and fill a faiss index of 4-bit product codes, and return it serialised as bytes.

    Args:
        vectors: Unit vectors, shaped (N, dimensions).
        with_lists: Whether to divide them into √N inverted lists, rather than keep them in one.
        tick: Is told how many vectors have been encoded so far.
    """
    count, width = vectors.shape
    step = math.ceil(width / MOST_QUANTISERS)
    pieces, lists = math.ceil(width / step), math.isqrt(count) if with_lists else 1
    padded = pieces * step
    index = faiss.IndexIVFPQFastScan(
        faiss.IndexFlatIP(padded), padded, lists, pieces, 4, faiss.METRIC_INNER_PRODUCT
    )
    index.by_residual = False  # A query then needs only one look-up table for all lists.
    index.cp.niter, index.cp.spherical, index.cp.min_points_per_centroid = ROUNDS, True, 1
    index.pq.cp.min_points_per_centroid = 1
    chosen = np.linspace(0, count - 1, min(count, max(4096, SAMPLE_PER_LIST * lists))).astype(int)
    with faiss.limited_threads():
        index.train(_padded(vectors[chosen], padded))
        for start in range(0, count, ROWS_PER_BLOCK):
            index.add(_padded(vectors[start : start + ROWS_PER_BLOCK], padded))
            tick(index.ntotal)
    serialised: Array = faiss.serialize_index(index)
    return serialised


def _padded(rows: Array, width: int) -> Floats:
    floats = np.zeros((len(rows), width), np.float32)
    floats[:, : rows.shape[1]] = rows
    return floats


def top_k(numbers: Ints, scores: Floats, k: int) -> tuple[Ints, Floats]:
    """Return the numbers and scores of the `k` highest scores in each row, best first.

    `scores` is shaped (queries, candidates), and the candidates' `numbers` broadcast against it.
    Equal scores that are kept come in the order of their numbers.
    """
    numbers = np.broadcast_to(numbers, scores.shape)
    if k < scores.shape[1]:
        kept = np.argpartition(scores, -k, axis=1)[:, -k:]
        numbers, scores = np.take_along_axis(numbers, kept, 1), np.take_along_axis(scores, kept, 1)
    order = np.lexsort((numbers, -scores), axis=1)
    return np.take_along_axis(numbers, order, 1), np.take_along_axis(scores, order, 1)


class Table:
    """One tier's vectors, with the product codes for approximate search if it has them."""

    def __init__(self, vectors: TierArray, codes: TierArray | None) -> None:
        self.vectors, self.is_exact = vectors, codes is None
        self._codes, self._index, self._loading = codes, None, threading.Lock()

    def nearest(
        self, queries: Floats, k: int, allowed: Mask | None, is_for_graph: bool
    ) -> tuple[Ints, Floats]:
        """Find the `k` rows that are nearest to each query.

        Args:
            queries: Unit vectors, shaped (queries, dimensions).
            k: How many to find.
            allowed: A mask of the rows that may be found. None allows all.
            is_for_graph: Whether to read only the nearest lists' codes, rather than every code.

        Returns:
            Rows and exact cosines, best first, each shaped (queries, up to k). A place that could
            not be filled has a cosine of minus infinity.
        """
        passing = len(self.vectors) if allowed is None else int(np.count_nonzero(allowed))
        wanted = (
            k * GRAPH_CANDIDATES_PER_HIT
            if is_for_graph
            else setting("candidates") * (100 + k) // 100
        )
        if self.is_exact or passing < max(setting("approximate_from") // 5, 4 * wanted):
            return self._scan(queries, k, None if allowed is None else np.flatnonzero(allowed))

        index = self._loaded()
        lists = GRAPH_LISTS if is_for_graph else index.nlist
        bits = None if allowed is None else np.packbits(allowed, bitorder="little")
        selector = {} if bits is None else {"sel": faiss.IDSelectorBitmap(bits)}
        options = faiss.SearchParametersIVF(nprobe=lists, **selector)
        with faiss.limited_threads():
            _, rows = index.search(_padded(queries, index.d), wanted, params=options)
        cosines = self.products(queries, rows.clip(min=0))
        cosines[rows < 0] = -np.inf
        return top_k(rows.clip(min=0), cosines, k)

    def products(self, queries: Floats, rows: Ints | None) -> Floats:
        """Return each query's inner products with some rows, shaped (queries, rows).

        `rows` is one list for all queries, a list for each query, or None for the whole table.
        """
        table = self.vectors.whole() if rows is None else self.vectors.checked_at(rows)
        return ops.products(queries, table, rows)

    def _scan(self, queries: Floats, k: int, rows: Ints | None) -> tuple[Ints, Floats]:
        numbers = np.arange(len(self.vectors)) if rows is None else rows
        at_once = max(1, SCORES_AT_ONCE // max(1, len(numbers)))
        found = [
            top_k(numbers, self.products(queries[start : start + at_once], rows), k)
            for start in range(0, len(queries), at_once)
        ]
        return np.concatenate([n for n, _ in found]), np.concatenate([c for _, c in found])

    def _loaded(self) -> Any:
        with self._loading:
            if self._index is None and self._codes is not None:
                self._index = faiss.deserialize_index(self._codes.whole())
            return self._index
