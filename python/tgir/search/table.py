"""Nearest rows of a mapped float16 table: by a scan if it is small, and else through faiss."""

import math
import threading
from collections.abc import Callable
from typing import Any

import faiss
import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints, Mask
from tgir.search.vectors import selecting
from tgir.store import TierArray

APPROXIMATE_FROM = 50_000
# A filter that passes fewer rows than this is scanned exactly.
FEWEST_FILTERED = 10_000
MOST_QUANTISERS = 576  # of 4 bits each
SAMPLE_PER_LIST, ROUNDS = 32, 8
ROWS_PER_BLOCK = 8192
# How many rows the codes pass on for exact scoring: so many, and so many for each one wanted.
CANDIDATES, CANDIDATES_PER_HIT = 1000, 10
LINKING_LISTS, LINKING_CANDIDATES_PER_HIT = 12, 3
SCORES_AT_ONCE = 1 << 24


def make_codes(halves: Array, with_lists: bool, tick: Callable[[int], None]) -> Array:
    """A serialised faiss index of 4-bit product codes. Only linking needs it to have lists."""
    count, width = halves.shape
    step = math.ceil(width / MOST_QUANTISERS)
    pieces, lists = math.ceil(width / step), math.isqrt(count) if with_lists else 1
    padded = pieces * step
    index = faiss.IndexIVFPQFastScan(
        faiss.IndexFlatIP(padded), padded, lists, pieces, 4, faiss.METRIC_INNER_PRODUCT
    )
    index.by_residual = False  # so a query needs one look-up table for all lists
    index.cp.niter, index.cp.spherical, index.cp.min_points_per_centroid = ROUNDS, True, 1
    index.pq.cp.min_points_per_centroid = 1
    chosen = np.linspace(0, count - 1, min(count, max(4096, SAMPLE_PER_LIST * lists))).astype(int)
    index.train(_widened(halves[chosen], padded))
    for start in range(0, count, ROWS_PER_BLOCK):
        index.add(_widened(halves[start : start + ROWS_PER_BLOCK], padded))
        tick(index.ntotal)
    serialised: Array = faiss.serialize_index(index)
    return serialised


def _widened(rows: Array, width: int) -> Floats:
    floats = np.zeros((len(rows), width), np.float32)
    floats[:, : rows.shape[1]] = rows
    return floats


def leading(numbers: Ints, scores: Floats, k: int) -> tuple[Ints, Floats]:
    """The best `k` of each row of `scores`, best first. `numbers` broadcasts against it."""
    numbers = np.broadcast_to(numbers, scores.shape)
    if k < scores.shape[1]:
        kept = np.argpartition(scores, -k, axis=1)[:, -k:]
        numbers, scores = np.take_along_axis(numbers, kept, 1), np.take_along_axis(scores, kept, 1)
    order = np.lexsort((numbers, -scores), axis=1)
    return np.take_along_axis(numbers, order, 1), np.take_along_axis(scores, order, 1)


class Table:
    def __init__(self, halves: TierArray, codes: TierArray | None) -> None:
        self.halves, self.is_exact = halves, codes is None
        self._codes, self._index, self._loading = codes, None, threading.Lock()

    def nearest(
        self, queries: Floats, k: int, allowed: Mask | None, linking: bool
    ) -> tuple[Ints, Floats]:
        """(Q, up to k) rows and exact cosines, best first. A place with no row holds -inf.

        A query reads every code. `linking` reads only the nearest lists, or it would be quadratic.
        """
        passing = len(self.halves) if allowed is None else int(np.count_nonzero(allowed))
        wanted = k * LINKING_CANDIDATES_PER_HIT if linking else CANDIDATES + k * CANDIDATES_PER_HIT
        if self.is_exact or passing < max(FEWEST_FILTERED, 4 * wanted):
            return self._scan(queries, k, None if allowed is None else np.flatnonzero(allowed))

        index = self._loaded()
        lists = LINKING_LISTS if linking else index.nlist
        options = faiss.SearchParametersIVF(nprobe=lists, **selecting(allowed))
        _, rows = index.search(_widened(queries, index.d), wanted, params=options)
        cosines = self.products(queries, rows.clip(min=0))
        cosines[rows < 0] = -np.inf
        return leading(rows.clip(min=0), cosines, k)

    def products(self, queries: Floats, rows: Ints | None) -> Floats:
        """With these rows, or with all."""
        table = self.halves.whole() if rows is None else self.halves.checked_at(rows)
        return ops.products(queries, table, rows)

    def _scan(self, queries: Floats, k: int, rows: Ints | None) -> tuple[Ints, Floats]:
        numbers = np.arange(len(self.halves)) if rows is None else rows
        at_once = max(1, SCORES_AT_ONCE // max(1, len(numbers)))
        found = [
            leading(numbers, self.products(queries[start : start + at_once], rows), k)
            for start in range(0, len(queries), at_once)
        ]
        return np.concatenate([n for n, _ in found]), np.concatenate([c for _, c in found])

    def _loaded(self) -> Any:
        with self._loading:
            if self._index is None and self._codes is not None:
                self._index = faiss.deserialize_index(self._codes.whole())
            return self._index
