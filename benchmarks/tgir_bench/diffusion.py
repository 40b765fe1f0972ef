"""Diffusion against the same iteration in SciPy."""

import numpy as np
from scipy import sparse

import tgir
from tgir.arrays import Array, Floats
from tgir_bench.timing import Row, contest, require_agreement

ALPHA, ITERATIONS, SEEDS, TOP = 0.9, 20, 5, 100
LINKS, LARGEST_GROUP, STRAYS = 10, 250, 0.1
QUERIES, SMALL_GRAPH, CHECKED = 64, 29_000, 16


def grouped_graph(nodes: int) -> sparse.csr_array:
    """Make a random symmetric affinity matrix that resembles a nearest-neighbour graph.

    Each node has about 20 links, most of them within scattered, overlapping groups. A tenth of the
    links are weaker and lead anywhere.
    """
    rng = np.random.default_rng(0)
    sources = np.arange(nodes).repeat(LINKS)
    reach = rng.integers(LINKS, LARGEST_GROUP // 2, nodes // LARGEST_GROUP + 1)
    is_stray = rng.random(len(sources)) < STRAYS
    steps = rng.integers(1, np.where(is_stray, nodes, reach[sources // LARGEST_GROUP]))
    weights = np.where(is_stray, 0.3, 1) * rng.uniform(0.5, 0.9, len(sources))
    shuffled = rng.permutation(nodes).astype(np.int32)
    ends = shuffled[sources], shuffled[(sources + steps) % nodes]
    half = sparse.csr_array(((weights**3).astype(np.float32), ends), (nodes, nodes))
    return sparse.csr_array(half + half.T)


def restarts(affinity: sparse.csr_array, queries: int) -> Floats:
    """Make restart distributions, shaped (queries, nodes).

    Each is spread evenly over a random node and a few of its neighbours.
    """
    restart = np.zeros((queries, affinity.shape[0]), np.float32)
    for row, node in zip(
        restart, np.random.default_rng(1).integers(restart.shape[1], size=queries), strict=True
    ):
        row[[node, *affinity[[node]].indices[: SEEDS - 1]]] = 1 / SEEDS
    return restart


def measure_diffusion(nodes: int, rounds: int) -> list[Row]:
    """Time a batch of queries on a small graph, and one query on a graph of `nodes` nodes."""
    return [_compare(min(nodes, SMALL_GRAPH), QUERIES, rounds), _compare(nodes, 1, rounds)]


def _compare(nodes: int, queries: int, rounds: int) -> Row:
    """Check that tgir and SciPy find the same top 100 nodes, then time both.

    SciPy gets its matrix already normalised and transposed.
    """
    affinity = grouped_graph(nodes)
    pulling = (sparse.diags_array(ALPHA / affinity.sum(1)) @ affinity).T.tocsr().astype(np.float32)
    checked = restarts(affinity, max(queries, CHECKED))

    def in_scipy(restart: Floats) -> Array:
        scores = np.ascontiguousarray(restart.T).squeeze()
        kept = np.float32(1 - ALPHA) * scores
        for _ in range(ITERATIONS):
            scores = pulling @ scores
            scores += kept
        return scores.T

    def top(scores: Array) -> Array:
        return np.argpartition(-scores, min(TOP, nodes - 1), axis=1)[:, :TOP]

    tops = zip(top(tgir.ops.diffuse(affinity, checked)), top(in_scipy(checked)), strict=True)
    agreement = 100 * float(np.mean([np.isin(ours, theirs).mean() for ours, theirs in tops]))
    work, timed = f"{queries} at {nodes:,} nodes", checked[:queries]
    require_agreement(agreement >= 99, "SciPy", work)
    (row,) = contest(
        work, lambda: tgir.ops.diffuse(affinity, timed), {"SciPy": lambda: in_scipy(timed)}, rounds
    )
    return row | {"top_100_agreeing": agreement}
