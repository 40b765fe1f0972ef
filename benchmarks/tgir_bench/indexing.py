"""Indexing speed, by stage."""

import time
from collections.abc import Sequence
from dataclasses import replace

import tgir
from tgir_bench.timing import Row


def measure_indexing(index: tgir.Index, records: Sequence[tgir.Record]) -> list[Row]:
    """Each stage's rate is what it would reach alone. Decoding overlaps the rest."""
    readable = (r for r in records if index.add([replace(r, id="warm-up", caption="warm")]).added)
    if next(readable, None) is None:
        raise tgir.InputError("None of the pictures can be read. Check them with `tgir index`.")
    index.remove("warm-up")

    start = time.perf_counter()
    report = index.add(records)
    stages = {**report.seconds, "total": time.perf_counter() - start}
    return [
        {
            "stage": stage,
            "ms_per_image": 1000 * seconds / report.added,
            "images_per_s": report.added / seconds,
        }
        for stage, seconds in stages.items()
    ]
