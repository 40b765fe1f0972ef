"""Region search, against matching the query's local descriptors with those of every picture."""

import statistics
import time
from functools import partial
from typing import Any

import numpy as np

import tgir
from tgir.arrays import Floats, Pixels
from tgir.describe.columns import LOCAL_DESCRIPTORS
from tgir.pictures.images import ImageSource, read_picture
from tgir.search.encoding import RememberingEncoder
from tgir.search.request import Query, resolve_query
from tgir.search.verification.matching import mutual_matches
from tgir.store import Snapshot
from tgir_bench.timing import Row, milliseconds, versus

CROP_SIDE = 0.1**0.5


def measure_regions(index: tgir.Index, pictures: dict[str, ImageSource]) -> list[Row]:
    """Time region search against exhaustive matching, and compare what the two find.

    The query is a random tenth of the area of each of `pictures`, which are in the index under the
    ids given. Neither side's time includes the networks.

    Returns:
        One row with the median times, and three percentages: how often tgir's short list has the
        baseline's best score, and how often each side ranks the query's own picture first.
    """
    parts, rng, ids = index._parts, np.random.default_rng(0), index.ids()
    gallery, pipeline = parts.searcher.galleries.latest(), parts.searcher.pipeline
    encoder, samples = (
        RememberingEncoder(index.recipe, parts.indexer.describer),
        list[tuple[Any, ...]](),
    )
    for record_id, source in pictures.items():
        (width, height), (x, y) = read_picture(source).size, rng.uniform(0.05, 0.95 - CROP_SIDE, 2)
        box = x * width, y * height, (x + CROP_SIDE) * width, (y + CROP_SIDE) * height
        with parts.store.searching() as reader:
            plans = [resolve_query(reader, Query(image=source, box=box))]
        (found,) = pipeline.run(gallery, encoder, plans)
        ours = milliseconds(partial(pipeline.run, gallery, encoder, plans))
        (query,) = encoder.encode(gallery, plans[0].lookups)
        assert query.picture
        start = time.perf_counter()
        scores = _matched(gallery.snapshot, query.picture.column(LOCAL_DESCRIPTORS)[0])
        theirs = 1000 * (time.perf_counter() - start)
        first, listed = (
            int(scores.argmax()),
            next(pipeline.rank(gallery, encoder, [query]))[1].short_lists[0].positions,
        )
        sources = ids[found[0].position] == record_id, ids[first] == record_id
        samples.append((ours, theirs, scores[listed].max() >= scores[first], *sources))
    our_times, their_times, *shares = zip(*samples, strict=True)
    medians = statistics.median(our_times), statistics.median(their_times)
    row = versus(f"{len(pictures)} regions among {len(ids):,}", "matching every picture", *medians)
    names = "its_first_hit_short_listed", "source_first", "source_first_in_baseline"
    return [row | {name: 100 * float(np.mean(v)) for name, v in zip(names, shares, strict=True)}]


def _matched(snapshot: Snapshot, query: Pixels) -> Floats:
    """Score each picture by the mean cosine of the query's descriptors with their best matches.

    The query is matched only as it is, with no test-time augmentation.
    """
    blocks = snapshot.blocks(np.arange(len(snapshot)))
    read = (snapshot.read(LOCAL_DESCRIPTORS, block) for block in blocks)
    matches = (mutual_matches(query, pictures, is_debiased=False) for pictures in read)
    return np.concatenate([each.similarities.mean((1, 2)) for each in matches])
