"""Query latency and throughput through the public API, with the index open and warm."""

import random
from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from typing import Any

import tgir
from tgir_bench import made_up
from tgir_bench.timing import Row, milliseconds, under_load

Query = Mapping[str, Any]
# Queries that need no network are cheap enough to give a 99th percentile some meaning.
MORE_BY_ID = 10


def measure_queries(index: tgir.Index, repeats: int, clients: int) -> list[Row]:
    """Measure the latency and throughput of each kind of query, and of `search_many`.

    Each kind is asked at least `repeats` times by 1, 2, 4 and so on up to `clients` concurrent
    clients.
    """
    if not (ids := index.ids()):
        raise tgir.InputError(f"{index.path} is empty. Add pictures with `tgir index` first.")
    rng, numbers = random.Random(0), count()  # No text comes twice, or it would be cached.
    kinds: dict[str, Callable[[int], Query]] = {
        "id": lambda _: {"id": rng.choice(ids)},
        "id, no re-ranking": lambda _: {"id": rng.choice(ids), "rerank": False},
        "text": lambda n: {"text": f"{made_up.caption(n)} query"},
        "image": lambda n: {"image": made_up.jpeg(n)},
    }
    if index.recipe.localiser:
        kinds["image and text"] = lambda n: {"image": made_up.jpeg(n), "text": f"crane {n}"}

    rows: list[Row] = []
    for kind, make in kinds.items():
        index.search(**make(next(numbers)))
        many = repeats * (MORE_BY_ID if kind.startswith("id") else 1)
        for at_once in sorted({clients, *(2**n for n in range(clients.bit_length()))}):
            queries = [make(next(numbers)) for _ in range(max(many, 2 * at_once))]
            calls = [partial(index.search, **query) for query in queries]
            rows.append({"query": kind, "gallery": len(ids), **under_load(calls, at_once)})
        queries = [make(next(numbers)) for _ in range(many)]
        rate = 1000 * many / milliseconds(partial(index.search_many, queries))
        rows.append({"query": f"{kind}, search_many", "gallery": len(ids), "queries_per_s": rate})
    return rows
