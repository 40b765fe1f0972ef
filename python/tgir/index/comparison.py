"""Ranking the same queries by several recipes, from one index that holds all their parts."""

from collections.abc import Iterator, Sequence

import numpy as np

from tgir.arrays import Ints
from tgir.describe.columns import Columns
from tgir.index import seeking
from tgir.index.lessons import learn_elsewhere
from tgir.index.records import require_record
from tgir.index.results import Comparison
from tgir.index.state import OpenIndex
from tgir.io.images import Box
from tgir.progress import Progress
from tgir.recipe import Recipe
from tgir.search import ranking
from tgir.search.gallery import Gallery, searched_bytes


def rank_by_each(
    index: OpenIndex,
    recipes: Sequence[Recipe],
    queries: Sequence[tuple[str, Box | None]],
    rerank: bool,
    as_files: bool,
) -> Iterator[Comparison]:
    """`recipes` are views of this index's. Each ranks as `search` would in an index of its own."""
    with index.store.reading() as reader:
        ids, row, load = reader.ids(), reader.sample_row(), reader.pin_vectors()
        visible_keys = reader.visible_keys()
        records = [require_record(reader, record_id) for record_id, _ in queries]
    visible = (snapshot := load()).mask(visible_keys)
    shown = np.ones(len(snapshot), bool) if visible is None else visible
    id_at = dict(zip(np.flatnonzero(shown).tolist(), ids, strict=True))
    position_of = {record_id: at for at, record_id in id_at.items()}
    with_turns = any(recipe.turns for recipe in recipes)
    pictures: list[Columns | None] = []
    for record, (_, box) in zip(records, queries, strict=True):
        if box or as_files:
            prepared = seeking.prepare(index, record, box, None, with_turns)
            pictures += seeking.describe(index, [prepared])
        else:
            pictures.append(None)
        index.progress(Progress("Describing queries", len(pictures), len(queries), "queries"))

    for recipe in recipes:
        lessons = learn_elsewhere(recipe)
        gallery = Gallery(snapshot, "", recipe, None, index.progress, index.runtime, lessons)
        rankings = []
        for record, picture in zip(records, pictures, strict=True):
            own: Ints = np.array([] if picture else [position_of[record.id]], np.int64)
            sought = (
                seeking.described(gallery, picture) if picture else seeking.stored(gallery, own)
            )
            allowed = shown & ~np.isin(np.arange(len(shown)), own)
            likeness = ranking.picture_likeness(gallery, sought, own, rerank, visible)
            found = ranking.by_picture(
                gallery, sought, likeness, None, allowed, own, len(ids), rerank, visible
            )
            rankings.append([id_at[position] for position in found.positions.tolist()])
        yield Comparison(rankings, searched_bytes(recipe, row) if row else 0)
