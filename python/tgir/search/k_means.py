"""Spherical k-means: Lloyd's algorithm for unit vectors, by their cosines."""

from collections.abc import Callable

import numpy as np
import scipy

from tgir.arrays import Array, Floats, Ints, evenly_spread, unit_length


def nearest_centroids(vectors: Floats, centroids: Floats) -> Ints:
    """Return the number of each vector's nearest centroid."""
    return np.asarray((vectors @ centroids.T).argmax(1))


def spherical_k_means(
    vectors: Floats,
    count: int,
    rounds: int,
    assign: Callable[[Floats, Floats], Ints] = nearest_centroids,
) -> Floats:
    """Return `count` centroids, or one for each vector if those are fewer. An empty one is zero.

    `assign` may be a quicker stand-in for `nearest_centroids`.
    """
    centroids, ones = spread(vectors, count), np.ones(len(vectors), np.float32)
    for _ in range(rounds):
        ends = assign(vectors, centroids), np.arange(len(vectors))
        members = scipy.sparse.csr_array((ones, ends), (len(centroids), len(vectors)))
        centroids = unit_length(members @ vectors)
    return centroids


def spread(rows: Array, most: int) -> Array:
    """Return up to `most` of an array's rows, evenly spread."""
    return rows[evenly_spread(len(rows), most)]
