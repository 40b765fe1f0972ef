"""Each picture's nearest few by a binary signature, kept up to date as pictures come and go.

A neighbour is one number: its Hamming distance in the high half, and its row in the low half.
"""

from collections.abc import Callable

import numpy as np

from tgir import ops
from tgir.arrays import Ints, Pixels
from tgir.settings import usable_cores
from tgir.thread_pools import limit_blas_and_openmp

NEIGHBOURS = 4
NONE = np.iinfo(np.int64).max
ROW = (1 << 32) - 1
MOST_SCANNED_PAIRS, PAIRS_AT_ONCE = 1 << 30, 1 << 21
LINKS, SEARCH_BREADTH = 16, 128


def updated(queries: Pixels, targets: Callable[[], Pixels], earlier: Ints, now: Ints) -> Ints:
    """Find each picture's nearest other pictures, reusing the earlier lists that still hold.

    Args:
        queries: A signature for each of N pictures, shaped (N, B).
        targets: A function that gives the signatures to search, shaped (N, several, B).
        earlier: The result of the last call.
        now: The current row of each picture of `earlier`, or -1 if it has gone or changed.

    Returns:
        Packed neighbours, nearest first, shaped (N, NEIGHBOURS). An empty place holds `NONE`.
    """
    lists, is_known = np.full((len(queries), NEIGHBOURS), NONE), np.zeros(len(queries), bool)
    rows = np.append(now, -1)[np.minimum(earlier & ROW, len(now))]
    is_intact = (now >= 0) & (rows >= 0).all(1)
    lists[now[is_intact]] = (earlier & ~ROW | rows)[is_intact]
    is_known[now[is_intact]] = True
    everything = np.arange(len(queries))
    known, stale, new = everything[is_known], everything[~is_known], np.setdiff1d(everything, now)
    if not len(stale):
        return lists
    signatures = targets()
    if len(stale) * len(queries) + len(known) * len(new) > MOST_SCANNED_PAIRS:
        return _by_graph(queries, signatures)
    lists[stale] = _by_scan(queries, stale, signatures, everything)
    lists[known] = _least(np.hstack([lists[known], _by_scan(queries, known, signatures[new], new)]))
    return lists


def _by_scan(queries: Pixels, rows: Ints, signatures: Pixels, owners: Ints) -> Ints:
    """Find the exact neighbours of some `rows` of the queries, among the pictures `owners`."""
    lists = np.full((len(rows), NEIGHBOURS), NONE)
    step = max(1, PAIRS_AT_ONCE // max(1, len(owners)))
    for start in range(0, len(rows) if len(owners) else 0, step):
        own = rows[start : start + step]
        found = ops.match_cells(queries[own], signatures)[0].T.astype(np.int64, "C") << 32 | owners
        found[own[:, None] == owners] = NONE
        lists[start : start + step] = _least(found)
    return lists


def _by_graph(queries: Pixels, signatures: Pixels) -> Ints:
    """Find every picture's approximate neighbours with an HNSW graph."""
    import faiss  # Most programs never need it, and it is slow to import.

    _, each, width = signatures.shape
    graph = faiss.IndexBinaryHNSW(8 * width, LINKS)
    graph.hnsw.efSearch = SEARCH_BREADTH
    with limit_blas_and_openmp("faiss", usable_cores()):
        graph.add(signatures.reshape(-1, width))
        distances, found = graph.search(queries, (NEIGHBOURS + 1) * each)
    order = np.argsort(
        owners := found // each, axis=1, kind="stable"
    )  # Each one's nearest stays first.
    owners, distances = (np.take_along_axis(a, order, 1) for a in (owners, distances))
    is_new = np.diff(owners, axis=1, prepend=-1) > 0
    is_other = owners != np.arange(len(queries))[:, None]
    return _least(np.where(is_new & is_other, distances.astype(np.int64) << 32 | owners, NONE))


def _least(found: Ints) -> Ints:
    """Keep the nearest `NEIGHBOURS` of each row of packed neighbours, in order."""
    padded = np.pad(found, [(0, 0), (0, NEIGHBOURS)], constant_values=NONE)
    return np.sort(np.partition(padded, NEIGHBOURS)[:, :NEIGHBOURS])
