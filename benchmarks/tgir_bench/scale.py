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
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tgir
from tgir.describe.columns import REGIONS
from tgir.progress import ProgressCallback, silent
from tgir_bench import made_up
from tgir_bench.first_stage import measure_first_stage
from tgir_bench.machine import PeakMemory
from tgir_bench.synthetic import Synthesiser, id_of, name_of
from tgir_bench.timing import Results, Row, milliseconds, under_load

QUERIES, COLD = 200, 40
# Changes to so many pictures are timed, and each kind of change is made `CHANGES` times.
CHANGE_SIZES, CHANGES = (1, 100), 5
# This allows for derived data.
DISK_PER_STORED_BYTE = 1.6


def require_room(folder: Path, real: tgir.Index, size: int) -> None:
    """Raise `InputError` unless `folder` has disk space for `size` pictures like `real`'s."""
    row_bytes = real._parts.searcher.galleries.latest().snapshot.segments[0].row_bytes
    needed = DISK_PER_STORED_BYTE * size * row_bytes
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
        real: The index whose descriptors are mixed into the gallery. The gallery has its recipe.
        path: Where to create the gallery.
        size: The number of pictures.
        rounds: The turns that tgir and faiss each take.
        opening: Keyword arguments for `Index.create` and `Index.open`.
        progress: Called as the gallery grows.

    Returns:
        The tables "scale", with a row for each cost, and "search", with the comparison with faiss.
    """
    tgir.Index.create(path, real.recipe, **opening).close()
    synthesiser = Synthesiser(real.path, size + CHANGES * sum(CHANGE_SIZES))
    synthesiser.add_to(path, range(size), progress)
    stage = partial(_apart, partial(tgir.Index.open, path, **opening), size)
    costs = stage(_build) | stage(_search)
    against = stage(partial(_first_stage, rounds=rounds))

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
Kinds = dict[str, list[dict[str, Any]]]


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
    """Measure a cold start, the latency of each kind of query, and the peak memory.

    A large index does not fit in the system's cache. So a few queries are timed with whatever is
    there, as "cold". The tables from which they read most are then brought in, as use would do.
    """
    ids = [id_of(n) for n in np.random.default_rng(0).integers(size, size=QUERIES + COLD + 1)]
    # No text is asked twice, as its embedding would be remembered.
    few, names = range(QUERIES // 10), [name_of(n) for n in range(QUERIES // 10)]
    by_id: Kinds = {
        "id": [{"id": i} for i in ids[:QUERIES]],
        "id_again": [{"id": i} for i in ids[: QUERIES // 2]],  # All that these read is cached.
        "id_in_1%": [{"id": i, "where": {"year": 1900}} for i in ids[:QUERIES:4]],
        "id_in_50%": [{"id": ids[n], "where": {"year": range(1850, 1900)}} for n in few],
        "id_in_range": [
            {"id": ids[n], "where": {"date": tgir.Between(1851 + n, 1880)}} for n in few
        ],
        "range": [{"where": {"date": tgir.Between(1850 + n, 1865 + 2 * n)}} for n in few],
        "list": [{"where": {"subjects": [made_up.NOUNS[n % 9], f"Series {n}"]}} for n in few],
    }
    by_words: Kinds = {
        "thing": [{"text": f"{noun}s"} for noun in made_up.NOUNS],
        "text": [{"text": made_up.caption(n)} for n in few],
        "words_name": [{"text": name} for name in names],
        "words_part": [{"text": name[:9]} for name in names],
        "words_misspelt": [{"text": name[:4] + name[5:]} for name in names],
        "words_id": [{"text": ids[n]} for n in few],
    }

    def timed(kinds: Kinds) -> Row:
        times: Row = {}
        for kind, queries in kinds.items():
            load = under_load([partial(index.search, **query) for query in queries], 1)
            times |= {f"{kind}_{n}": load[n] for n in ("p50_ms", "p99_ms")[: 1 + (kind == "id")]}
        return times

    with PeakMemory() as peak:
        start = time.perf_counter()
        (index := opener()).search(id=ids[-1])
        row: Row = {"open_and_search_s": time.perf_counter() - start}
        row |= timed({"id_cold": [{"id": i} for i in ids[QUERIES:-1]]})
        _bring_into_cache(index, "descriptors")
        row |= timed(by_id)
        row["search_many_ms"] = milliseconds(partial(index.search_many, by_id["id"])) / QUERIES
        index.search(text="warm")
        row |= timed({"thing_cold": [{"text": f"old {noun}"} for noun in made_up.NOUNS[:5]]})
        _bring_into_cache(index, "embeddings", *REGIONS)
        row |= timed(by_words)
    return row | {"search_private_GB": peak.gigabytes}


def _bring_into_cache(index: tgir.Index, *names: str) -> None:
    """Read these derived tables and stored columns from end to end, if the index has them."""
    gallery = index._parts.searcher.galleries.latest()
    for name in names:
        for tier in (each for each in gallery.slots.tiers if name in each.arrays):
            tier.arrays[name].whole()
        if name in gallery.snapshot.column_names:
            for block in gallery.snapshot.blocks(np.arange(len(gallery))):
                gallery.snapshot.read(name, block)


def _first_stage(opener: Opener, size: int, rounds: int) -> Row:
    with opener() as index:
        return measure_first_stage(index, rounds)
