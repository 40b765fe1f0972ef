"""The cost of building, opening, searching and changing a made-up gallery of one size.

Building and searching run in new processes, so that each one's memory and start-up time are
measured alone.
"""

import multiprocessing
import shutil
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import numpy as np

import tgir
from tgir.arrays import Floats, Ints
from tgir.progress import ProgressCallback, silent
from tgir.search.embeddings import EMBEDDINGS
from tgir.search.gallery.derivations import DESCRIPTORS
from tgir.search.gallery.gallery import VectorIndex
from tgir_bench import made_up
from tgir_bench.machine import PeakMemory
from tgir_bench.queries import under_load
from tgir_bench.synthetic import Synthesiser, id_of, name_of
from tgir_bench.timing import Results, Row, contest, milliseconds, require_agreement

TOP, QUERIES, TIMED, ROWS_PER_BLOCK = 100, 200, 3, 8192
# Changes to so many pictures are timed, and each kind of change is made `CHANGES` times.
CHANGE_SIZES, CHANGES = (1, 100), 5
# This allows for derived data, and for the room that compaction needs.
DISK_PER_STORED_BYTE = 2.5


def require_room(folder: Path, real: tgir.Index, size: int, with_local: bool) -> None:
    """Raise `InputError` unless `folder` has disk space for `size` pictures like those of `real`.

    `with_local` says whether local descriptors, and the other internal columns, count too.
    """
    row = real._parts.searcher.galleries.latest().snapshot.segments[0].columns
    kept = (c for name, c in row.items() if with_local or not name.startswith("_"))
    needed = DISK_PER_STORED_BYTE * size * sum(column[0].nbytes for column in kept)
    if needed > (free := shutil.disk_usage(folder).free):
        raise tgir.InputError(
            f"A gallery of {size:,} needs {needed / 1e9:,.0f} GB, and {folder} has "
            f"{free / 1e9:,.0f} GB free. Set TMPDIR to a larger disk, or ask for a smaller one."
        )


def measure_scale(
    real: tgir.Index,
    path: Path,
    size: int,
    rounds: int,
    opening: dict[str, Any],
    progress: ProgressCallback,
) -> Results:
    """Make up a gallery of `size` pictures, measure it, and delete it.

    Args:
        real: The index whose descriptors are mixed into the gallery. The gallery has its recipe,
            without local descriptors.
        path: Where to create the gallery.
        size: The number of pictures.
        rounds: The turns that tgir and faiss each take.
        opening: Keyword arguments for `Index.create` and `Index.open`.
        progress: Called as the gallery grows.

    Returns:
        The tables "scale", with a row for each cost, and "search", with the comparison with faiss.
    """
    tgir.Index.create(path, real.recipe.model_copy(update={"cells": None}), **opening).close()
    synthesiser = Synthesiser(real.path, size + CHANGES * sum(CHANGE_SIZES))
    synthesiser.add_to(path, range(size), progress)
    stage = partial(_apart, partial(tgir.Index.open, path, **opening), size)
    costs = stage(_build) | stage(_search)
    against = stage(partial(_against_faiss, rounds=rounds))

    with tgir.Index.open(path, **opening) as index:
        costs |= _changes(index, synthesiser, size)
    shutil.rmtree(path)
    rows: list[Row] = [{"gallery": size, "measure": k, "value": v} for k, v in costs.items()]
    return {"scale": rows, "search": [against]}


def _changes(index: tgir.Index, synthesiser: Synthesiser, size: int) -> Row:
    """Return the median time of each kind of change, together with the search that follows it.

    "store" commits vectors that are ready made. "add" is `Index.add` on JPEGs, so it also decodes
    and describes them.
    """
    times = defaultdict[str, list[float]](list)

    def time_with_search(name: str, change: Callable[[], object]) -> None:
        search = partial(index.search, id=id_of(0))
        times[f"{name}_and_search_ms"].append(milliseconds(change) + milliseconds(search))

    index.load()
    index.search(id=id_of(0))
    end = size
    for turn in range(CHANGES):
        for count in CHANGE_SIZES:
            new, end = range(end, end + count), end + count
            time_with_search(f"store_{count}", partial(synthesiser.add_to, index.path, new, silent))
            if count == 1 or turn == 0:  # The networks make a large addition slow, and steady.
                records = [tgir.Record(str(n), made_up.jpeg(n), made_up.caption(n)) for n in new]
                time_with_search(f"add_{count}", partial(index.add, records))
        old = [id_of(n) for n in range(1 + turn, size, size // CHANGE_SIZES[-1] or 1)]
        time_with_search(f"remove_{CHANGE_SIZES[-1]}", partial(index.remove, old, missing_ok=True))
    return {name: statistics.median(each) for name, each in times.items()}


Opener = Callable[[], tgir.Index]


def _apart(opener: Opener, size: int, stage: Callable[[Opener, int], Row]) -> Row:
    """Run `stage(opener, size)` in a new process, and return its result."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(stage, opener, size).result()


def _build(opener: Opener, size: int) -> Row:
    """Refit the index, and return the time, memory and disk space that this took."""
    with PeakMemory() as peak, opener() as index:
        seconds = milliseconds(index.refit) / 1000
        disk = index.info().bytes_on_disk / 1e9
        inverted = sum(f.stat().st_size for f in index.path.glob("derived/tiers_inverted/*/*"))
    return {
        "words_and_filters_bytes_each": inverted / size,
        "refit_s": seconds,
        "refit_private_GB": peak.gigabytes,
        "disk_GB": disk,
    }


def _search(opener: Opener, size: int) -> Row:
    """Measure a cold start, the latency of each kind of query, and the peak memory."""
    ids = [id_of(n) for n in np.random.default_rng(0).integers(size, size=QUERIES)]
    kinds: dict[str, list[dict[str, Any]]] = {
        "id": [{"id": i} for i in ids],
        "id_in_1%": [{"id": i, "where": {"year": 1900}} for i in ids[::4]],
        "id_in_50%": [{"id": i, "where": {"year": range(1850, 1900)}} for i in ids[::10]],
        "text": [{"text": made_up.caption(n)} for n in range(QUERIES // 10)],
    }
    # Each of these is asked once, so nothing is remembered from an earlier turn.
    few, names = range(QUERIES // 10), [name_of(n) for n in range(QUERIES // 10)]
    kinds |= {
        "words_name": [{"text": name} for name in names],
        "words_part": [{"text": name[:9]} for name in names],
        "words_misspelt": [{"text": name[:4] + name[5:]} for name in names],
        "words_id": [{"text": ids[n]} for n in few],
        "range": [{"where": {"date": tgir.Between(1850 + n, 1865 + 2 * n)}} for n in few],
        "list": [{"where": {"subjects": [made_up.NOUNS[n % 9], f"Series {n}"]}} for n in few],
        "id_in_range": [
            {"id": ids[n], "where": {"date": tgir.Between(1851 + n, 1880)}} for n in few
        ],
    }
    with PeakMemory() as peak:
        start = time.perf_counter()
        (index := opener()).search(id=ids[0])
        row: Row = {"open_and_search_s": time.perf_counter() - start}
        index.search(text="warm")
        for kind, queries in kinds.items():
            load = under_load(index, queries, 1)
            row |= {
                f"{kind}_{name}": load[name] for name in ("p50_ms", "p99_ms")[: 1 + (kind == "id")]
            }
        row["search_many_ms"] = milliseconds(partial(index.search_many, kinds["id"])) / QUERIES
    return row | {"search_private_GB": peak.gigabytes}


def _against_faiss(opener: Opener, size: int, rounds: int) -> Row:
    """Time search by id against faiss's exact search, and measure the vector indexes' recall."""
    parts = (index := opener())._parts
    gallery, numbers = (
        parts.searcher.galleries.latest(),
        np.random.default_rng(1).integers(size, size=QUERIES),
    )
    recalls: Row = {}
    if index.recipe.text and (encoder := parts.indexer.describer().text):
        phrases = encoder.encode([f"{a} and {b}" for a in made_up.NOUNS for b in made_up.NOUNS])
        embeddings = gallery.vectors(EMBEDDINGS.name)
        recalls["text_recall_at_100"] = _recall(embeddings, _flat(embeddings), phrases)
    vectors = gallery.vectors(DESCRIPTORS.name)
    exact, queries = _flat(vectors), vectors.rows(numbers)
    recalls["recall_at_100"] = _recall(vectors, exact, queries)
    recalls["linking_recall_at_20"] = _recall(
        replace(vectors, is_for_graph=True), exact, queries, 20
    )

    def theirs() -> list[Ints]:
        return [exact.search(query[None], 11)[1][0] for query in queries[:TIMED]]

    def ours(rerank: bool = True) -> list[list[tgir.Hit]]:
        return [index.search(id=id_of(n), rerank=rerank) for n in numbers[:TIMED]]

    work, pairs = f"by id among {size:,}, re-ranked", zip(ours(False), theirs(), strict=True)
    shared = [hit.id in map(id_of, found) for hits, found in pairs for hit in hits]
    require_agreement(np.mean(shared) >= 0.8, "faiss", work)
    return contest(work, ours, {"faiss exact": theirs}, rounds, TIMED)[0] | recalls


def _flat(vectors: VectorIndex) -> Any:
    """Copy the vectors into an exact faiss index of inner products."""
    flat = faiss.IndexFlatIP(vectors.rows(np.arange(1)).shape[1])
    flat.codes.resize(len(vectors) * flat.code_size)  # Growing would need twice the memory.
    for start in range(0, len(vectors), ROWS_PER_BLOCK):
        flat.add(vectors.rows(np.arange(start, min(start + ROWS_PER_BLOCK, len(vectors)))))
    return flat


def _recall(vectors: VectorIndex, exact: Any, queries: Floats, top: int = TOP) -> float:
    """Return the percentage of the `exact` index's `top` neighbours that `vectors` finds too."""
    top = min(top, len(vectors))
    pairs = zip(exact.search(queries, top)[1], vectors.nearest(queries, top)[0], strict=True)
    return 100 * float(np.mean([np.isin(right, found).mean() for right, found in pairs]))
