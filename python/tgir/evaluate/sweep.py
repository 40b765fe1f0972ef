"""Scores many recipes on a retrieval benchmark, from one pass of the networks."""

import os
from collections.abc import Sequence
from pathlib import Path

from tgir.evaluate.datasets import RetrievalSet
from tgir.evaluate.retrieval import RetrievalResult, index_all, judge, query_box
from tgir.index import Index
from tgir.index.columns import unions
from tgir.progress import Progress, ProgressCallback, silent
from tgir.recipe import Recipe
from tgir.search.request import Using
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
) -> list[RetrievalResult]:
    """Score several recipes on a benchmark, with one index that holds all their parts.

    Each further localiser or way of framing needs an index of its own, which is made beside the
    first, with -2, -3 and so on after its name.

    Args:
        recipes: The recipes, with their models' revisions and sizes filled in, as by `variants`.
        data: The benchmark.
        path: Where the index is kept. One that is already there is reused.
        rerank: Whether the searches re-rank.
        as_files: Whether to give each query as a picture, and not by its id.
        using: "picture" or "catalogue", to search by only that. By default, both count.
        bare: Whether to leave out each query's own caption, as if it had none.
        device: Where the networks run: "auto", "cpu", "cuda" or "cuda:N".
        models: A folder of models. With one, nothing is downloaded.
        progress: A function that is told how indexing and comparing are going.

    Returns:
        A result for each recipe, in their order.

    Raises:
        InputError: A picture cannot be indexed, or a kept index holds other pictures or lacks a
            part that a recipe needs.
    """
    outcomes: dict[int, RetrievalResult] = {}
    for number, (union, served) in enumerate(unions(recipes), 1):
        place = path.with_stem(f"{path.stem}-{number}") if number > 1 else path
        preset, group = None if Store.exists(place) else union, [recipes[at] for at in served]
        with Index.open_or_create(
            place, preset, device=device, models=models, progress=progress
        ) as index:
            # Comparing on no queries refuses a kept index with other parts, before any slow work.
            index.compare(group, [])
            index_all(index, data.collection)
            queries = [(query.id, query_box(index, query)) for query in data.queries]
            comparisons = index.compare(group, queries, rerank, as_files, using=using, bare=bare)
            for at, compared in zip(served, comparisons, strict=True):
                outcomes[at] = judge(compared.rankings, data, compared.bytes_per_image)
                progress(Progress("Comparing", len(outcomes), len(recipes), "recipes"))
    return [outcomes[at] for at in range(len(recipes))]
