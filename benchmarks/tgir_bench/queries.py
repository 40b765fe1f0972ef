"""Query latency through the public API, with the index open and its networks loaded."""

import random
from functools import partial
from typing import Any

import numpy as np

import tgir
from tgir_bench import made_up
from tgir_bench.timing import Row, milliseconds


def measure_queries(index: tgir.Index, repeats: int) -> list[Row]:
    if not (ids := index.ids()):
        raise tgir.InputError(f"{index.path} is empty. Add pictures with `tgir index` first.")
    rng = random.Random(0)
    runs = range(repeats + 1)  # the first is the warm-up
    # No text comes twice, or the encoder would remember it.
    kinds: dict[str, list[dict[str, Any]]] = {
        "id": [{"id": rng.choice(ids)} for _ in runs],
        "id, no re-ranking": [{"id": rng.choice(ids), "rerank": False} for _ in runs],
        "text": [{"text": f"{made_up.caption(n)} query"} for n in runs],
        "image": [{"image": made_up.jpeg(n)} for n in runs],
    }
    if index.recipe.localiser:
        kinds["image and text"] = [{"image": made_up.jpeg(n), "text": f"crane {n}"} for n in runs]

    rows: list[Row] = []
    for kind, queries in kinds.items():
        times = [milliseconds(partial(index.search, **query)) for query in queries][1:]
        p50, p95 = np.percentile(times, (50, 95)).tolist()
        rows.append({"query": kind, "gallery": len(ids), "p50_ms": p50, "p95_ms": p95})
    return rows
