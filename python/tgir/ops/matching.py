"""Comparing a query with every picture's descriptor, patches, cells or 4-bit code."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tgir import _native
from tgir.arrays import Floats
from tgir.ops.native import checked_arguments, dense_floats, simd_path
from tgir.settings import usable_cores


def products(queries: ArrayLike, table: ArrayLike, rows: ArrayLike | None = None) -> Floats:
    """The dot products of `queries`, (Q, D), with a float16 `table`, (N, D), as (Q, N).

    `rows` picks some of the table: (R) for all the queries, or (Q, R) for each its own.
    """
    with checked_arguments("products"):
        vectors = np.require(table, requirements=("C", "A"))
        chosen = None if rows is None else np.asarray(rows).astype(np.int64, casting="same_kind")
        return _native.products(dense_floats(queries), vectors, chosen, simd_path(), usable_cores())


def match_patches(query: ArrayLike, gallery: ArrayLike) -> tuple[Floats, NDArray[np.int32]]:
    """Each picture's distance, (N), and its nearest patch to each of the query's, (N, Q).

    `query` is (Q, D) and `gallery` is (N, P, D). A picture's distance is the mean, over the query's
    patches, of the Euclidean distance to the nearest of its own.
    """
    with checked_arguments("match_patches"):
        patches = np.asarray(gallery)
        is_half = patches.dtype == np.float16
        patches = np.require(patches, requirements=("C", "A")) if is_half else dense_floats(patches)
        return _native.match_patches(dense_floats(query), patches, simd_path(), usable_cores())


def match_cells(
    query: ArrayLike, gallery: ArrayLike
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """For each picture and each of the query's cells, the least Hamming distance, and to which.

    `query` is (Q, B) and `gallery` is (N, P, B), as packed bits. Both results are (N, Q).
    """
    with checked_arguments("match_cells"):
        ours, theirs = np.asarray(query), np.asarray(gallery)
        if ours.dtype != np.uint8 or theirs.dtype != np.uint8:
            raise ValueError("query and gallery must be uint8.")
        return _native.match_cells(ours, theirs, simd_path(), usable_cores())


def city_block(query: ArrayLike, codes: ArrayLike) -> NDArray[np.int32]:
    """The distance from `query`, (B), to each of `codes`, (N, B). A uint8 is two 4-bit values."""
    with checked_arguments("city_block"):
        ours, theirs = np.asarray(query), np.asarray(codes)
        if ours.dtype != np.uint8 or theirs.dtype != np.uint8:
            raise ValueError("query and codes must be uint8.")
        return _native.city_block(ours, theirs, simd_path(), usable_cores())
