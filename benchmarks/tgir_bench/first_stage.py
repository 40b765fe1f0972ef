"""The first stage of a search against faiss's fastest index at the same recall, and its recalls.

The first stage finds the nearest pictures by their global descriptors, or by their regions. In a
large gallery it is approximate, so it is judged against an exhaustive search.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import faiss
import numpy as np

import tgir
from tgir.arrays import Array, Floats, Ints
from tgir.search.candidates import Similarity
from tgir.search.embeddings import EMBEDDINGS
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import DESCRIPTORS
from tgir.search.gallery.gallery import VectorIndex
from tgir.search.gallery.knn import top_k
from tgir.search.regions import with_feedback
from tgir.search.request import Query, look_up
from tgir.search.selection import best_allowed
from tgir.search.things import embed_words
from tgir_bench import made_up
from tgir_bench.timing import Row, contest, milliseconds

TOP, QUERIES, TIMED, THINGS, ROWS_PER_BLOCK = 100, 100, 8, 5, 8192
# faiss is tried with codes of 4 bits for so many dimensions, reading these shares of its lists, and
# scoring exactly so many candidates for each hit.
DIMENSIONS_PER_CODE, SHARES_OF_LISTS, CANDIDATES_PER_HIT = (
    (4, 8),
    (1 / 4, 1 / 2, 3 / 4, 1),
    (5, 10, 20),
)
SCANS = 0, 11, 15
"""faiss's ways to scan codes: its own choice, a query on one thread, and a query on all threads."""
RECALL_TOLERANCE = 0.5
"""A setting of faiss counts if its recall is no more than this many points under tgir's."""

Search = Callable[[Floats], Ints]


def measure_first_stage(index: tgir.Index, rounds: int) -> Row:
    """Time tgir's k-NN search against faiss's, a query at a time, and measure tgir's recalls."""
    gallery = index._parts.searcher.galleries.latest()
    vectors, top = gallery.vectors(DESCRIPTORS.name), min(TOP, len(gallery))
    queries = vectors.rows(np.random.default_rng(1).integers(len(gallery), size=QUERIES))
    exact = _exhaustive(vectors, queries, top)

    def ours(some: Floats) -> Ints:
        return vectors.nearest(some, top)[0]

    def one_by_one(search: Search) -> None:
        for query in queries[:TIMED]:
            search(query[None])

    recall = _recall(ours(queries), exact)
    fit = (
        (milliseconds(partial(one_by_one, search)), name, reached, search)
        for name, search in _faiss_settings(vectors, top)
        if (reached := _recall(search(queries), exact)) >= recall - RECALL_TOLERANCE
    )
    _, name, reached, theirs = min(fit, key=lambda each: each[0])
    work, baseline = f"{top} nearest among {len(gallery):,}", {name: partial(one_by_one, theirs)}
    (row,) = contest(work, partial(one_by_one, ours), baseline, rounds, TIMED)
    links = replace(vectors, is_for_graph=True).nearest(queries, min(20, top))[0]
    recalls = {
        "recall": recall,
        "baseline_recall": reached,
        "linking_recall": _recall(links, exact[:, : links.shape[1]]),
    }
    return row | recalls | _recalls_for_words(index, gallery, top)


def _recalls_for_words(index: tgir.Index, gallery: Gallery, top: int) -> Row:
    """Measure the recall for sentences, which use whole pictures, and for things, by regions."""
    parts = index._parts
    if not (index.recipe.text and (encoder := parts.indexer.describer().text)):
        return {}
    phrases = encoder.encode([f"{a} and {b}" for a in made_up.NOUNS for b in made_up.NOUNS])
    embeddings = gallery.vectors(EMBEDDINGS.name)
    found, _ = embeddings.nearest(phrases, top)
    row: Row = {"sentence_recall": _recall(found, _exhaustive(embeddings, phrases, top))}
    if not index.recipe.regions:
        return row

    def similarity_to(thing: str) -> Similarity:
        with parts.store.searching() as reader:
            lookup = look_up(reader, Query(text=thing))
        (query,) = parts.searcher.encoder.encode(gallery, [lookup])
        return with_feedback(gallery, query, embed_words(index.recipe, encoder, thing))

    similarities, everything = (
        [*map(similarity_to, made_up.NOUNS[:THINGS])],
        np.arange(len(gallery)),
    )
    found = np.stack([each.nearest(top) for each in similarities])
    exact = np.stack([best_allowed(each.of(everything), top, None) for each in similarities])
    return row | {"thing_recall": _recall(found, exact)}


def _blocks(vectors: VectorIndex) -> Iterator[Ints]:
    for start in range(0, len(vectors), ROWS_PER_BLOCK):
        yield np.arange(start, min(start + ROWS_PER_BLOCK, len(vectors)))


def _exhaustive(vectors: VectorIndex, queries: Floats, top: int) -> Ints:
    """Return each query's `top` nearest positions, by NumPy's products with every vector."""
    found = [top_k(block, queries @ vectors.rows(block).T, top) for block in _blocks(vectors)]
    positions, cosines = map(np.hstack, zip(*found, strict=True))
    return top_k(positions, cosines, top)[0]


def _recall(found: Array, exact: Array) -> float:
    """Return the percentage of each query's `exact` positions that were found."""
    return 100 * float(np.mean([np.isin(a, b).mean() for a, b in zip(exact, found, strict=True)]))


def _faiss_settings(vectors: VectorIndex, top: int) -> Iterator[tuple[str, Search]]:
    """Yield a name and a search for each of faiss's indexes and settings that is tried.

    They are an exact scan of float16 vectors, and fast scans of product codes that are refined from
    those. HNSW is left out, as it would take hours to build at this width.
    """
    count, width = len(vectors), vectors.rows(np.arange(1)).shape[1]
    halves = faiss.index_factory(width, "SQfp16", faiss.METRIC_INNER_PRODUCT)
    halves.codes.resize(count * halves.code_size)  # Growing would need twice the memory.
    _filled(halves, vectors)
    yield "faiss SQfp16", partial(_search, halves, top, None)

    if count <= 16 * top:
        return
    lists, centroids = math.isqrt(count), faiss.IndexFlatIP(width)
    sample = vectors.rows(np.linspace(0, count - 1, min(count, 40 * lists)).astype(np.int64))
    for pieces in (width // each for each in DIMENSIONS_PER_CODE if width % each == 0):
        # The first to be trained fits the centroids for all.
        codes = faiss.IndexIVFPQFastScan(centroids, width, lists, pieces, 4, halves.metric_type)
        codes.train(sample)
        refined = faiss.IndexRefine(_filled(codes, vectors), halves)
        for scan, share, factor in product(SCANS, SHARES_OF_LISTS, CANDIDATES_PER_HIT):
            probes = faiss.SearchParametersIVF(nprobe=math.ceil(share * lists))
            options = faiss.IndexRefineSearchParameters(k_factor=factor, base_index_params=probes)
            title = f"IVF{lists},PQ{pieces}x4fs, implem {scan}, nprobe {probes.nprobe}"
            search = partial(_scanning, codes, scan, partial(_search, refined, top, options))
            yield f"faiss {title}, refining {factor * top}", search


def _scanning(codes: Any, scan: int, search: Search, queries: Floats) -> Ints:
    codes.implem = scan
    return search(queries)


def _filled(index: Any, vectors: VectorIndex) -> Any:
    for block in _blocks(vectors):
        index.add(vectors.rows(block))
    return index


def _search(index: Any, top: int, options: Any, queries: Floats) -> Ints:
    return np.asarray(index.search(queries, top, params=options)[1])
