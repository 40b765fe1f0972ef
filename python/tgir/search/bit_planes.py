"""Bit planes: compact codes that pick a query's candidates from a large table of vectors.

Each dimension is cut into evenly spaced levels (scalar quantisation), and each bit of a level's
number is stored as a plane of its own, with one bit for every picture. A dot product is then about
a weighted sum of planes. Most of it comes from the dimensions in which the query is large, so a
search reads only their planes, which are a third of all.

The k-NN graph has a query for every picture, which makes even that too slow. For its sake, the
pictures can be laid out in inverted lists (by spherical k-means), of which a query reads a few.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints, Mask
from tgir.ops.matching import PICTURES_PER_PLANE
from tgir.search.k_means import spherical_k_means, spread
from tgir.threads import on_each_core

PLANES, PLANES_READ = 2304, 768
"""How many bits a picture gets, unless it has more dimensions, and how many a query reads."""
STEPS = 1.596, 0.996, 0.586, 0.335
"""The best distance between levels for normal values, in standard deviations, at 1 to 4 bits."""
SAMPLE, SAMPLE_PER_LIST, ROUNDS = 4096, 32, 6
QUERIES_AT_ONCE = 2048
SPARE_CANDIDATES = 8


@dataclass(frozen=True)
class BitPlanes:
    """The codes of a table of N vectors, each of D dimensions."""

    planes: Array
    """The bits, as `ops.best_by_planes` reads them."""
    steps: Floats
    """How much each bit of each dimension adds to its value, shaped (bits, D)."""
    rows: Array
    """The table's row that lies at each of the N places in the planes, as int32."""

    @classmethod
    def of(cls, vectors: Array) -> Self:
        """Encode a table in memory, in its own order."""
        rows = np.arange(len(vectors), dtype=np.int32)
        steps, encode = fit_encoder(vectors)
        return cls(np.concatenate([encode(some) for some in in_blocks(rows)]), steps, rows)

    def candidates(
        self, queries: Floats, k: int, allowed: Mask | None = None, spans: Ints | None = None
    ) -> Ints:
        """Return the `k` rows that seem nearest to each query, or -1 where there are too few.

        `allowed` masks the rows. `spans` limits each query to the places of some lists.
        """
        weights = (queries[:, None] * self.steps).reshape(len(queries), -1)
        return ops.best_by_planes(
            weights, self.planes, self.rows, k, most=PLANES_READ, allowed=allowed, spans=spans
        )


def block_of(bits: Array) -> Array:
    """Turn up to 512 pictures' bits, (pictures, P), into one block of planes, (1, P, 64)."""
    planes = np.zeros((1, bits.shape[1], PICTURES_PER_PLANE), np.uint8)
    planes[0, :, : len(bits)] = bits.T
    return np.packbits(planes, axis=-1, bitorder="little")


def in_blocks(rows: Array) -> list[Array]:
    """Split an array into the runs of rows that share a block of planes."""
    return np.split(rows, range(PICTURES_PER_PLANE, len(rows), PICTURES_PER_PLANE))


def fit_encoder(vectors: Array) -> tuple[Floats, Callable[[Ints], Array]]:
    """Fit the levels on a table. Return their `steps`, and a function from rows to their block."""
    sample = spread(vectors, SAMPLE).astype(np.float32)
    bits = int(np.clip(PLANES // vectors.shape[1], 1, len(STEPS)))
    mean, step = sample.mean(0), (STEPS[bits - 1] * sample.std(0)).clip(min=1e-9)

    def encode(rows: Ints) -> Array:
        values = (vectors[rows] - mean) / step + 2 ** (bits - 1)
        levels = values.clip(0, 2**bits - 1, out=values).astype(np.uint8)
        return block_of(np.hstack([levels & 1 << bit for bit in range(bits)]))

    return np.stack([step * 2**bit for bit in range(bits)]), encode


class SmallTable:
    """Float16 vectors in memory with their bit planes, for very many queries to search."""

    def __init__(self, vectors: Array) -> None:
        self.vectors, self._codes = vectors, BitPlanes.of(vectors)

    def nearest(self, queries: Array, k: int, spare: int = SPARE_CANDIDATES) -> Ints:
        """Return the rows of about the `k` nearest vectors to each query, best first.

        The planes pick `k + spare` candidates, which are scored exactly.
        """
        wanted = min(k + spare, len(self.vectors))

        def search(start: int) -> Ints:
            some = queries[start : start + QUERIES_AT_ONCE].astype(np.float32, copy=False)
            rows = self._codes.candidates(some, wanted)
            order = np.argsort(-ops.products(some, self.vectors, rows), axis=1, kind="stable")
            return np.take_along_axis(rows, order[:, :k], 1)

        starts = range(0, len(queries), QUERIES_AT_ONCE)
        with on_each_core(search, starts, "tgir-nearest", len(starts)) as found:
            return np.concatenate(list(found))


def inverted_lists(vectors: Array) -> tuple[Array, Array, Ints]:
    """Divide N unit vectors into √N lists by spherical k-means.

    Returns:
        The lists' float16 centroids; the rows in the order of their lists; and the place in that
        order at which each list starts, followed by N.
    """
    count = math.isqrt(len(vectors))
    sample = spread(vectors, max(SAMPLE, SAMPLE_PER_LIST * count)).astype(np.float32)

    def assign(some: Array, centroids: Floats) -> Ints:
        return SmallTable(centroids.astype(np.float16)).nearest(some, 1)[:, 0]

    centroids = spherical_k_means(sample, count, ROUNDS, assign)
    lists = assign(vectors, centroids)
    starts = np.cumsum([0, *np.bincount(lists, minlength=count)])
    return centroids.astype(np.float16), np.argsort(lists, kind="stable").astype(np.int32), starts
