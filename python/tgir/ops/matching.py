"""Exhaustive comparison of a query with many pictures, on the CPU.

Global descriptors are compared by dot product, patches by Euclidean distance, binary local
descriptors by Hamming distance, 4-bit codes by city-block (L1) distance, regions' two-bit codes
by dot product, and bit planes by their weighted sum.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tgir import _native
from tgir.arrays import Floats, Ints, Mask
from tgir.ops.native import checked_arguments, dense_floats, simd_path
from tgir.settings import usable_cores

PICTURES_PER_PLANE = 512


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
        InputError: The shapes do not fit, the table is not float16, a row is out of range, or a
            value that is used is not finite.
    """
    with checked_arguments("products"):
        vectors = np.require(table, requirements=("C", "A"))
        chosen = None if rows is None else np.asarray(rows).astype(np.int64, casting="same_kind")
        found = _native.products(
            dense_floats(queries), vectors, chosen, simd_path(), usable_cores()
        )
        # Any NaN or infinity reaches its products, which are far fewer than the table's values.
        if not np.isfinite(found).all():
            raise ValueError("queries and table must be finite.")
        return found


def best_by_planes(
    weights: ArrayLike,
    planes: ArrayLike,
    rows: ArrayLike,
    k: int,
    *,
    most: int,
    allowed: ArrayLike | None = None,
    spans: ArrayLike | None = None,
) -> Ints:
    """Find, for each query, the pictures whose bits have the highest weighted sum.

    Only the planes with the `most` heaviest weights are read, and none that weighs under 1/128 of
    the heaviest. Each weight's size is rounded down to a power of two times that limit. The sums
    are then exact, so the results are the same on every processor.

    Args:
        weights: Each query's weight for each of P bits, shaped (Q, P).
        planes: The bits of N pictures as uint8, shaped (N / 512 rounded up, P, 64). The picture at
            place `i` has bit `i % 8` of byte `i % 512 // 8`, in block `i // 512`.
        rows: The number of the picture at each place, shaped (N,).
        k: How many pictures to find.
        most: How many planes to read.
        allowed: Which pictures may be found, by their numbers, shaped (N,). None allows all.
        spans: For each query, the starts and ends of some ranges of places, shaped (Q, S, 2). It
            reads only the blocks that those touch. With None, it reads all.

    Returns:
        The pictures' numbers, best first, shaped (Q, k), with -1 where there are too few. The
        earlier place wins a tie.

    Raises:
        InputError: The shapes or types do not fit, a span is out of range, or a weight is not
            finite.
    """
    with checked_arguments("best_by_planes"):
        (bits,) = _as_bytes(planes=planes)
        return _native.best_by_planes(
            dense_floats(weights),
            bits,
            np.asarray(rows).astype(np.int32, casting="same_kind", copy=False),
            k,
            most,
            None if allowed is None else np.asarray(allowed, bool),
            None if spans is None else np.asarray(spans).astype(np.int64, casting="same_kind"),
            simd_path(),
            usable_cores(),
        )


def match_regions(
    queries: ArrayLike, codes: ArrayLike, scales: ArrayLike
) -> tuple[Floats, NDArray[np.int32]]:
    """Find each picture's best region for each query, from two-bit codes of the regions' vectors.

    A region's score is its scale times the dot product of the query with its levels, which are its
    codes minus 1.5. Each query is first rounded to steps of 1/127 of its largest magnitude. The
    sums are then exact, so the results are the same on every processor.

    Args:
        queries: The query vectors, shaped (Q, D), with D a multiple of 4.
        codes: The regions' codes as uint8, shaped (N, R, D / 4). Value `j` of a region lies in byte
            `j % (D / 4)`, from bit `2 * (j // (D / 4))`. Contiguous codes are read in place.
        scales: The regions' float16 scales, shaped (N, R).

    Returns:
        The float32 score of each picture's best region, and the int32 number of the first region
        with that score. Both are shaped (Q, N).

    Raises:
        InputError: The shapes or types do not fit, or a query or a scale is not finite.
    """
    with checked_arguments("match_regions"):
        (packed,) = _as_bytes(codes=codes)
        halves = np.require(scales, requirements=("C", "A"))
        return _native.match_regions(
            dense_floats(queries), packed, halves, simd_path(), usable_cores()
        )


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
        ours, theirs = _as_bytes(query=query, gallery=gallery)
        return _native.match_cells(ours, theirs, simd_path(), usable_cores())


def match_mutually(
    query: ArrayLike, gallery: ArrayLike, penalties: ArrayLike
) -> tuple[NDArray[np.int32], NDArray[np.int32], Mask, NDArray[np.int32]]:
    """Match binary descriptors as `match_cells` does, with penalties and in both directions.

    Args:
        query: The query's descriptors as bits packed into uint8, shaped (Q, B). B is a multiple of
            8, up to 2,048.
        gallery: The pictures' descriptors in the same form, shaped (N, P, B).
        penalties: The bits that are added to each pair's distance while the nearest is chosen, as
            uint8 shaped (P, Q).

    Returns:
        Each match's distance without its penalty, its descriptor's number, and whether it is
        mutual: whether the query's descriptor is also the nearest to that one. All are shaped
        (N, Q). The lower number wins a tie. Last come the distances of the matches in the other
        direction, shaped (N, P).

    Raises:
        InputError: The shapes do not fit, or an array is not uint8.
    """
    with checked_arguments("match_mutually"):
        ours, theirs, added = _as_bytes(query=query, gallery=gallery, penalties=penalties)
        return _native.match_mutually(ours, theirs, added, simd_path(), usable_cores())


def coherence(nearest: ArrayLike, is_mutual: ArrayLike, linear: ArrayLike) -> Floats:
    """Measure how far each match's neighbours move with it, as grid-based motion statistics do.

    The query and the N pictures each have a grid of S × S cells, numbered row by row.

    Args:
        nearest: The number of the picture's cell that each query cell matches, shaped (N, S, S).
        is_mutual: Which of those matches are mutual, in the same shape.
        linear: For each picture, the matrix that takes a step (x, y) between the query's cells to
            the step that is expected between their matches, shaped (N, 2, 2).

    Returns:
        For each mutual match, the share of the 24 cells around it whose matches lie where they are
        expected, and 0 for the others. A match that is up to two cells off counts in part.

    Raises:
        InputError: The shapes do not fit, or a value is out of range.
    """
    with checked_arguments("coherence"):
        cells = np.asarray(nearest).astype(np.int32, casting="same_kind", copy=False)
        mutual = np.asarray(is_mutual, bool)
        return _native.coherence(cells, mutual, dense_floats(linear), simd_path(), usable_cores())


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
        ours, theirs = _as_bytes(query=query, codes=codes)
        return _native.city_block(ours, theirs, simd_path(), usable_cores())


def _as_bytes(**arguments: ArrayLike) -> list[NDArray[np.uint8]]:
    """Return the arguments as arrays. Converting another type would lose bits, so it is refused."""
    arrays = [np.asarray(each) for each in arguments.values()]
    if any(array.dtype != np.uint8 for array in arrays):
        raise ValueError(f"{' and '.join(arguments)} must be uint8.")
    return arrays
