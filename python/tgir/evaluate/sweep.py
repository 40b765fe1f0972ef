"""Scoring many recipes from one pass of the networks."""

import os
from collections.abc import Sequence
from pathlib import Path

from tgir.evaluate.datasets import RetrievalSet
from tgir.evaluate.retrieval import Outcome, index_all, judge, query_box
from tgir.index import Index
from tgir.index.columns import unions
from tgir.progress import Progress, ProgressCallback, silent
from tgir.recipe import Recipe
from tgir.search.query import Using
from tgir.store import Store


def sweep_retrieval(
    recipes: Sequence[Recipe],
    data: RetrievalSet,
    path: Path,
    *,
    rerank: bool = True,
    as_files: bool = False,
    using: Using | None = None,
    bare: bool = False,
    device: str = "auto",
    models: str | os.PathLike[str] | None = None,
    progress: ProgressCallback = silent,
) -> list[Outcome]:
    """The recipes are resolved. One index at `path` holds all their parts, and may exist already.

    Each further localiser or way of framing gets an index of its own, beside that one.
    """
    outcomes: dict[int, Outcome] = {}
    for number, (union, served) in enumerate(unions(recipes), 1):
        place = path.with_stem(f"{path.stem}-{number}") if number > 1 else path
        preset, group = None if Store.exists(place) else union, [recipes[at] for at in served]
        with Index.open_or_create(
            place, preset, device=device, models=models, progress=progress
        ) as index:
            index.compare(group, [])  # so that a kept index with other parts is refused at once
            index_all(index, data.collection)
            queries = [(query.id, query_box(index, query)) for query in data.queries]
            comparisons = index.compare(group, queries, rerank, as_files, using=using, bare=bare)
            for at, compared in zip(served, comparisons, strict=True):
                outcomes[at] = judge(compared.rankings, data, compared.bytes_per_image)
                progress(Progress("Comparing", len(outcomes), len(recipes), "recipes"))
    return [outcomes[at] for at in range(len(recipes))]
