"""Exhaustive comparison of a query with many pictures, on the CPU.

Global descriptors are compared by dot product, patches by Euclidean distance, binary local
descriptors by Hamming distance, and 4-bit codes by city-block (L1) distance.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tgir import _native
from tgir.arrays import Floats
from tgir.ops.native import checked_arguments, dense_floats, simd_path
from tgir.settings import usable_cores


def products(queries: ArrayLike, table: ArrayLike, rows: ArrayLike | None = None) -> Floats:
    """Compute the dot products of queries with the rows of a float16 table.

    Args:
        queries: The query vectors, shaped (Q, D).
        table: The float16 vectors, shaped (N, D). A contiguous table is read in place.
        rows: The rows of the table to use, if not all: shaped (R,) for all the queries alike, or
            (Q, R) to give each query its own.

    Returns:
        The float32 products, shaped (Q, N), or (Q, R) with `rows`.

    Raises:
        InputError: The shapes do not fit, the table is not float16, or a row is out of range.
    """
    with checked_arguments("products"):
        vectors = np.require(table, requirements=("C", "A"))
        chosen = None if rows is None else np.asarray(rows).astype(np.int64, casting="same_kind")
        return _native.products(dense_floats(queries), vectors, chosen, simd_path(), usable_cores())


def match_patches(query: ArrayLike, gallery: ArrayLike) -> tuple[Floats, NDArray[np.int32]]:
    """Find each picture's nearest patch to each of the query's, by Euclidean distance.

    Args:
        query: The query's patch descriptors, shaped (Q, D).
        gallery: The pictures' patch descriptors, shaped (N, P, D). Contiguous float16 and float32
            are read in place.

    Returns:
        Each picture's mean distance from the query's patches to their nearest ones, shaped (N,),
        and the numbers of those nearest patches, shaped (N, Q).

    Raises:
        InputError: The shapes do not fit, or a value is not finite.
    """
    with checked_arguments("match_patches"):
        patches = np.asarray(gallery)
        is_half = patches.dtype == np.float16
        patches = np.require(patches, requirements=("C", "A")) if is_half else dense_floats(patches)
        return _native.match_patches(dense_floats(query), patches, simd_path(), usable_cores())


def match_cells(
    query: ArrayLike, gallery: ArrayLike
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Find each picture's nearest binary descriptor to each of the query's, by Hamming distance.

    Args:
        query: The query's descriptors as bits packed into uint8, shaped (Q, B). B is a multiple of
            8.
        gallery: The pictures' descriptors in the same form, shaped (N, P, B).

    Returns:
        The least distances in bits, and the number of the first descriptor at each of those
        distances. Both are int32, shaped (N, Q).

    Raises:
        InputError: The shapes do not fit, or an array is not uint8.
    """
    with checked_arguments("match_cells"):
        ours, theirs = np.asarray(query), np.asarray(gallery)
        if ours.dtype != np.uint8 or theirs.dtype != np.uint8:
            raise ValueError("query and gallery must be uint8.")
        return _native.match_cells(ours, theirs, simd_path(), usable_cores())


def city_block(query: ArrayLike, codes: ArrayLike) -> NDArray[np.int32]:
    """Compute the city-block (L1) distance from one code of 4-bit values to each of many.

    Args:
        query: A uint8 code with two 4-bit values in each byte, shaped (B,).
        codes: The codes to compare it with, in the same form, shaped (N, B).

    Returns:
        The sums of the values' absolute differences, as int32, shaped (N,).

    Raises:
        InputError: The shapes do not fit, or an array is not uint8.
    """
    with checked_arguments("city_block"):
        ours, theirs = np.asarray(query), np.asarray(codes)
        if ours.dtype != np.uint8 or theirs.dtype != np.uint8:
            raise ValueError("query and codes must be uint8.")
        return _native.city_block(ours, theirs, simd_path(), usable_cores())
