"""Geometric verification against OpenCV's Hamming matcher and RANSAC, on the same descriptors."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import cv2
import numpy as np

import tgir
from tgir.arrays import Array, Ints, Pixels
from tgir.describe.columns import LOCAL_DESCRIPTORS
from tgir.search.gallery.derivations import DESCRIPTORS
from tgir.search.verification.matching import mutual_matches
from tgir.search.verification.pairs import verify_pairs
from tgir.settings import usable_cores
from tgir_bench.timing import Row, contest, require_agreement

PAIRS = 100
# OpenCV gets as many trials as tgir, and may stop sooner. A match counts within this many cells.
TRIALS, TOLERANCE = 500, 1.5


def measure_verification(index: tgir.Index, queries: int, rounds: int) -> list[Row]:
    """Time the verification of some of an index's pictures, each against its nearest 100.

    OpenCV has a pair on each core, as that is faster than its own threads. It is timed with its
    classic RANSAC and with USAC. tgir's time also covers the matches' weights and coherence.
    """
    gallery = index._parts.searcher.galleries.latest()
    vectors, read = gallery.vectors(DESCRIPTORS.name), gallery.snapshot.read
    chosen = np.linspace(0, len(gallery) - 1, queries).astype(np.int64)
    lists, _ = vectors.nearest(vectors.rows(chosen), min(PAIRS, len(gallery)))
    pairs = [
        (cache(partial(read, positions=np.array([own]))), cache(partial(read, positions=others)))
        for own, others in zip(chosen, lists, strict=True)
    ]
    grids = [(own(LOCAL_DESCRIPTORS)[0], others(LOCAL_DESCRIPTORS)) for own, others in pairs]
    work, (query, candidates) = f"verifying {lists.shape[1]} pairs", grids[0]
    matches = mutual_matches(query, candidates[-1:], is_debiased=False)
    cells = np.flatnonzero(matches.is_mutual)
    expected = np.column_stack([cells, matches.nearest.ravel()[cells]])
    require_agreement(np.array_equal(_matched(query, candidates[-1]), expected), "OpenCV", work)

    def ours() -> None:
        for own, others in pairs:
            verify_pairs(own, others, background="candidates")

    def theirs(method: int) -> None:
        for own, others in grids:
            list(pool.map(partial(_fitted, method, own), others))

    methods = {"OpenCV, RANSAC": cv2.RANSAC, "OpenCV, USAC": cv2.USAC_FAST}
    baselines = {name: partial(theirs, method) for name, method in methods.items()}
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with ThreadPoolExecutor(usable_cores()) as pool:
            return contest(work, ours, baselines, rounds, len(pairs))
    finally:
        cv2.setNumThreads(threads)


def _matched(query: Pixels, candidate: Pixels) -> Ints:
    """Return the two cells of each mutual match between two grids, shaped (matches, 2)."""
    rows = (grid.reshape(-1, grid.shape[-1]) for grid in (query, candidate))
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(next(rows), next(rows))
    return np.array([(each.queryIdx, each.trainIdx) for each in matches]).reshape(-1, 2)


def _fitted(method: int, query: Pixels, candidate: Pixels) -> Array | None:
    """Return the affine map that OpenCV finds between two grids, if it finds one."""
    if len(cells := _matched(query, candidate)) < 3:
        return None
    ours, theirs = np.stack(np.divmod(cells.T, len(query)), axis=-1).astype(np.float32, order="C")
    affine: Array | None = cv2.estimateAffine2D(
        ours, theirs, method=method, ransacReprojThreshold=TOLERANCE, maxIters=TRIALS
    )[0]
    return affine
