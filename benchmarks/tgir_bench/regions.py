"""Region search, against matching the query's cells with those of every picture."""

import statistics
import time
from functools import partial
from typing import Any

import numpy as np

import tgir
from tgir.arrays import Floats, Ints
from tgir.describe.columns import CELLS
from tgir.index import seeking
from tgir.io.images import ImageSource, read_picture
from tgir.search import ranking
from tgir.search.gallery import Gallery
from tgir.search.short_list import match
from tgir.search.sought import Sought
from tgir_bench.timing import Row, milliseconds, versus

CROP_SIDE = 0.1**0.5


def measure_regions(index: tgir.Index, pictures: dict[str, ImageSource]) -> list[Row]:
    """A random tenth of each of these indexed pictures is sought. No side pays for the networks."""
    state, rng, ids = index._state, np.random.default_rng(0), index.ids()
    gallery, samples = state.gallery(), list[tuple[Any, ...]]()
    everything = np.arange(len(gallery.snapshot))
    for record_id, source in pictures.items():
        (width, height), (x, y) = read_picture(source).size, rng.uniform(0.05, 0.95 - CROP_SIDE, 2)
        box = x * width, y * height, (x + CROP_SIDE) * width, (y + CROP_SIDE) * height
        prepared = seeking.prepare(state, source, box, None, bool(index.recipe.turns))
        sought = seeking.described(gallery, seeking.describe(state, [prepared])[0])
        found = _ranked(gallery, sought)
        ours = milliseconds(partial(_ranked, gallery, sought))
        start = time.perf_counter()
        scores = _matched(gallery, sought, everything)
        theirs = 1000 * (time.perf_counter() - start)
        assert found.short_list
        first = int(scores.argmax())
        is_listed = scores[found.short_list.positions].max() >= scores[first]
        sources = ids[found.positions[0]] == record_id, ids[first] == record_id
        samples.append((ours, theirs, is_listed, *sources))
    our_times, their_times, *shares = zip(*samples, strict=True)
    medians = statistics.median(our_times), statistics.median(their_times)
    row = versus(f"{len(pictures)} regions among {len(ids):,}", "matching every picture", *medians)
    names = "its_first_hit_short_listed", "source_first", "source_first_in_baseline"
    return [row | {name: 100 * float(np.mean(v)) for name, v in zip(names, shares, strict=True)}]


def _ranked(gallery: Gallery, sought: Sought) -> ranking.Ranking:
    own, allowed = np.empty(0, np.int64), np.ones(len(gallery.snapshot), bool)
    likeness = ranking.picture_likeness(gallery, sought, own, True)
    return ranking.by_picture(gallery, sought, likeness, None, allowed, own, 10, True)


def _matched(gallery: Gallery, sought: Sought, positions: Ints) -> Floats:
    """The mean cosine of each query cell with its best match. The query is not turned."""
    query, snapshot = sought.column(CELLS)[0], gallery.snapshot
    blocks = (snapshot.read(CELLS, block) for block in snapshot.blocks(positions))
    return np.concatenate([match(query, cells)[0].mean((1, 2)) for cells in blocks])
